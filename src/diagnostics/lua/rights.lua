-- Asks the ACL about sample calls, for the user that runs it. It changes nothing, and is sent as a plain command.
--
-- ARGV: for each sample, its words as a JSON array
-- Replies, for each sample: 'allowed' | 'denied'
local replies = {}
for index, sample in ipairs(ARGV) do
  -- It throws for a command that the server has renamed or removed.
  local known, allowed = pcall(redis.acl_check_cmd, unpack(cjson.decode(sample)))
  replies[index] = known and allowed and 'allowed' or 'denied'
end
return replies
