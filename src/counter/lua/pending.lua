-- Reads what a shard's generations hold for some ids.
--
-- For each entry. KEYS: the open generation, the sealed one. ARGV: the number of ids, the ids.
-- Replies: { label, id, amount, id, amount, ... } for each generation that holds any of them.
local batch = require('redis.batch')
local generation = require('counter.generation')

return batch.each(function()
  local keys, ids = { batch.key(), batch.key() }, {}
  for at = 1, batch.number() do
    ids[at] = batch.arg()
  end
  local reply = {}
  for _, key in ipairs(keys) do
    local values = redis.call('HMGET', key, generation.LABEL, unpack(ids))
    local found = { values[1] }
    for at, id in ipairs(ids) do
      if values[at + 1] then
        found[#found + 1] = id
        found[#found + 1] = values[at + 1]
      end
    end
    if #found > 1 then
      reply[#reply + 1] = found
    end
  end
  return reply
end)
