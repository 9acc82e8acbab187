-- Reads totals of a counter that has no store.
--
-- For each entry. KEYS: the shard's totals. ARGV: the id. Replies: the total.
local batch = require('redis.batch')

return batch.each(function()
  return redis.call('ZSCORE', batch.key(), batch.arg()) or '0'
end)
