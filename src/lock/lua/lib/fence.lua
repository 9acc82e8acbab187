-- Fencing tokens. All locks of a lane share one counter, so a free lock leaves nothing behind. The clock
-- carries the order across a loss of data, and the counter across a clock that steps back.
local batch = require('redis.batch')
local clock = require('redis.clock')

local fence = {}
local last

function fence.next()
  if not last then
    last = math.max(tonumber(redis.call('HGET', batch.anchor, 'fence')) or 0, clock.micros())
  end
  last = last + 1
  return last
end

function fence.save()
  if last then
    redis.call('HSET', batch.anchor, 'fence', batch.digits(last))
  end
end

return fence
