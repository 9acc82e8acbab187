-- Reads a shard's highest totals, of a counter that has no store.
--
-- For each entry. KEYS: the shard's totals. ARGV: how many. Replies: { id, total, ... }.
local batch = require('redis.batch')

return batch.each(function()
  return redis.call('ZRANGE', batch.key(), 0, batch.number() - 1, 'REV', 'WITHSCORES')
end)
