-- Adds amounts to a counter that has no store.
--
-- For each entry. KEYS: the lane's totals; the visitor's key, if any. ARGV: the id, the amount, the window or ''.
-- Replies: 'counted'; 'repeat' for a visitor within the window; 'too-large' when the total would not be exact.
local batch = require('redis.batch')
local visit = require('counter.visit')

local MAX_EXACT = 2 ^ 53 - 1

return batch.each(function()
  local totals, id, amount = batch.key(), batch.arg(), batch.number()
  local window, visitor = visit.read()
  local total = (redis.call('ZSCORE', totals, id) or 0) + amount
  if math.abs(total) > MAX_EXACT then
    return 'too-large'
  end
  if visit.isRepeat(window, visitor) then
    return 'repeat'
  end
  redis.call('ZADD', totals, batch.digits(total), id)
  return 'counted'
end)
