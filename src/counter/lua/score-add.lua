-- Adds amounts to the totals of a counter that has no store.
--
-- For each entry. KEYS, ARGV: see lib/entry.lua. Replies: 'counted'; 'repeat' for a visitor within the window.
local batch = require('redis.batch')
local entry = require('counter.entry')

return batch.each(function()
  local totals, amounts, visit = entry.read()
  if entry.isRepeat(visit) then
    return 'repeat'
  end
  for id, amount in entry.pairs(amounts) do
    redis.call('ZINCRBY', totals, amount, id)
  end
  return 'counted'
end)
