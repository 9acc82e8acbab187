-- Reads Redis's clock. An entry has no keys or arguments.
-- Replies: milliseconds since 1970
local batch = require('redis.batch')
local clock = require('redis.clock')

return batch.each(clock.millis)
