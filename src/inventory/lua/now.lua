-- Outcome: Redis's clock, in milliseconds since 1970
local batch = require('redis.batch')
local clock = require('redis.clock')

return batch.each(clock.millis)
