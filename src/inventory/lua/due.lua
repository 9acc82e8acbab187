-- Lists the ids that are due, in an inventory that has no store. They are put off for a while, so that other
-- processes take other ids, and those that eviction left with no entry do not block the rest.
--
-- KEYS: the queue
-- ARGV: the most ids to list; how long to put them off, in milliseconds
-- Outcome: the ids
local batch = require('redis.batch')
local clock = require('redis.clock')

return batch.each(function()
  local queue, limit, delayMs = batch.key(), batch.arg(), batch.number()
  local ids = redis.call('ZRANGE', queue, '-inf', clock.millis(), 'BYSCORE', 'LIMIT', 0, limit)
  for _, id in ipairs(ids) do
    redis.call('ZADD', queue, clock.millis() + delayMs, id)
  end
  return ids
end)
