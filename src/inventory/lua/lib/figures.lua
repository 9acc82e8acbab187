-- An account as scripts.ts reads it.
return function(key)
  return redis.call('HMGET', key, 'stock', 'reserved', 'sold', 'price', 'perBuyer')
end
