-- Removes a sealed generation that the store has taken.
--
-- For each entry. KEYS: the sealed generation. ARGV: its label. Replies: 'gone'.
local batch = require('redis.batch')
local generation = require('counter.generation')

return batch.each(function()
  local sealed, label = batch.key(), batch.arg()
  if generation.label(sealed) == label then
    redis.call('UNLINK', sealed)
  end
  return 'gone'
end)
