-- Changes nothing. Redis runs it only when it would also run a script that writes.
--
-- Replies: 1 when INFO is allowed, else nil
local batch = require('redis.batch')
local replication = require('redis.replication')

return batch.each(function()
  return replication.id() and 1
end)
