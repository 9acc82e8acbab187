-- An account as figures.ts reads it.
return function(key)
  return redis.call('HMGET', key, 'stock', 'reserved', 'sold', 'price', 'perBuyer')
end
