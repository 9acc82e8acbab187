-- Adds amounts to the lanes' open generations.
--
-- For each entry. KEYS: the open generation; the visitor's key, if any. ARGV: the id, the amount, the window or ''.
-- Replies: 'counted'; 'repeat' for a visitor within the window; 'stale' when the lane must be flushed first.
local batch = require('redis.batch')
local generation = require('counter.generation')
local visit = require('counter.visit')

local ready = {}

return batch.each(function()
  local open, id, amount = batch.key(), batch.arg(), batch.arg()
  local window, visitor = visit.read()
  ready[open] = ready[open] or generation.prepare(open)
  if not ready[open] then
    return 'stale'
  end
  if visit.isRepeat(window, visitor) then
    return 'repeat'
  end
  redis.call('HINCRBY', open, id, amount)
  return 'counted'
end)
