-- Changes nothing. Redis runs it only when it would also run a script that writes.
--
-- Replies: 1 when INFO is allowed, else nil
local batch = require('redis.batch')
local epoch = require('redis.epoch')

return batch.each(function()
  return epoch.replicationId() and 1
end)
