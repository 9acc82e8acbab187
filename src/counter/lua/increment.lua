-- Adds amounts to the shards' open generations.
--
-- For each entry. KEYS, ARGV: see lib/entry.lua.
-- Replies: 'counted'; 'repeat' for a visitor within the window; 'stale' when the shard must be flushed first.
local batch = require('redis.batch')
local entry = require('counter.entry')
local generation = require('counter.generation')

local ready = {}

return batch.each(function()
  local open, amounts, visit = entry.read()
  ready[open] = ready[open] or generation.prepare(open)
  if not ready[open] then
    return 'stale'
  end
  if entry.isRepeat(visit) then
    return 'repeat'
  end
  for id, amount in entry.pairs(amounts) do
    redis.call('HINCRBY', open, id, amount)
  end
  return 'counted'
end)
