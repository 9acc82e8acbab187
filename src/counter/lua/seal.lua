-- Gives a flusher a shard's sealed generation, sealing the open one if there is none.
--
-- For each entry. KEYS: the open generation, the sealed one, the shard's turn.
-- ARGV: for how many milliseconds to keep other routine flushes away, or 0 to go ahead regardless of them.
-- Replies: { 'sealed', label }; { 'leftover', label } when another flusher sealed it; { 'idle' }.
local batch = require('redis.batch')
local generation = require('counter.generation')

return batch.each(function()
  local open, sealed, turn, turnMs = batch.key(), batch.key(), batch.key(), batch.arg()
  local leftover, label = generation.label(sealed), generation.label(open)
  if not leftover and not generation.isUsed(label) then
    return { 'idle' }
  end
  if turnMs ~= '0' and not redis.call('SET', turn, 1, 'NX', 'PX', turnMs) then
    return { 'idle' }
  end
  if leftover then
    return { 'leftover', leftover }
  end
  local nextLabel = generation.after(label)
  redis.call('RENAME', open, sealed)
  redis.call('HSET', open, generation.LABEL, nextLabel)
  return { 'sealed', label }
end)
