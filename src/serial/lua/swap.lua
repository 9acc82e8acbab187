-- Compare-and-set, for the rows of serials that have no store but Redis. A missing key counts as ''.
--
-- For each entry:
-- KEYS: the row
-- ARGV: the text expected; the text to store; the time to live, or 0 for none
-- Replies: 'swapped' | 'differs', the text found
local batch = require('redis.batch')

return batch.each(function()
  local key, expected, text, ttl = batch.key(), batch.arg(), batch.arg(), batch.arg()
  local found = redis.call('GET', key) or ''
  if found ~= expected then
    return { 'differs', found }
  end
  if ttl == '0' then
    redis.call('SET', key, text)
  else
    redis.call('SET', key, text, 'PX', ttl)
  end
  return { 'swapped' }
end)
