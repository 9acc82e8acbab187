-- Extends a range (see take.lua) with a run of values that the store granted to its epoch. Runs that follow on
-- from each other have the same start, so they leave no gap in whichever order they arrive. Values below
-- the start are skipped, so an empty run sets a floor.
--
-- ARGV: how long a range is kept after its last use
-- For each entry:
-- KEYS: the range
-- ARGV: the epoch; the run's first and last values; the size that was planned
-- Replies: 'installed' | 'other-epoch' | 'not-above'
local batch = require('redis.batch')
local clock = require('redis.clock')

local ttl = batch.arg()

return batch.each(function()
  local key, grantedTo, first, last, size =
    batch.key(), batch.arg(), batch.number(), batch.number(), batch.number()
  local range = redis.call('HMGET', key, 'epoch', 'issued', 'last')
  if range[1] ~= grantedTo then
    return 'other-epoch'
  end
  local issued = math.max(range[2] + 0, first - 1)
  redis.call('HSET', key, 'issued', batch.digits(issued))
  if last <= range[3] + 0 then
    return 'not-above'
  end

  local now = batch.digits(clock.millis())
  redis.call('HSET', key, 'last', batch.digits(last), 'size', math.min(size, last - issued), 'at', now)
  redis.call('PEXPIRE', key, ttl)
  return 'installed'
end)
