-- For each entry. KEYS: a counter. ARGV: the amount. Replies: the new total.
local batch = require('redis.batch')

return batch.each(function()
  local key, amount = batch.key(), batch.arg()
  return redis.call('INCRBY', key, amount)
end)
