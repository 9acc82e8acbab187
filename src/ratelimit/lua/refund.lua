-- Undoes a charge, after a limit in another lane refused the same call.
--
-- KEYS, for each entry: the limit's state
-- ARGV: the channel of freed keys; then for each entry: the rule as JSON, and the charge's mark
-- Outcome: 'refunded'
local batch = require('redis.batch')
local rules = require('ratelimit.rules')

local channel = batch.arg()

return batch.each(function()
  local key, text, mark = batch.key(), batch.arg(), batch.number()
  local rule = rules.parse(text)[1]
  rule.algorithm.refund(key, rule, mark)
  -- Where an ACL denies the channel, nobody listens or remembers refusals.
  redis.pcall('PUBLISH', channel, key)
  return 'refunded'
end)
