-- Forgets what a key has used, lifts its block, and tells the processes that refuse it from memory.
--
-- KEYS, for each entry: the limit's state, its block
-- ARGV: the channel of freed keys
-- Outcome: 'reset'
local batch = require('redis.batch')

local channel = batch.arg()

return batch.each(function()
  local key, blockKey = batch.key(), batch.key()
  redis.call('DEL', key, blockKey)
  -- Where an ACL denies the channel, nobody listens or remembers refusals.
  redis.pcall('PUBLISH', channel, key)
  return 'reset'
end)
