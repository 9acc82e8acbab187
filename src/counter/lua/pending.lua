-- Reads what a shard's generations hold for some ids.
--
-- For each entry. KEYS: the open generation, the sealed one. ARGV: the ids, with NUL between.
-- Replies: { label, id, amount, id, amount, ... } for each generation that holds any of them.
local batch = require('redis.batch')
local generation = require('counter.generation')

local function split(text)
  local ids = {}
  for id in string.gmatch(text, '%Z+') do
    ids[#ids + 1] = id
  end
  return ids
end

local function amountsIn(key, label, ids)
  local found = { label }
  for at, amount in ipairs(redis.call('HMGET', key, unpack(ids))) do
    if amount then
      found[#found + 1] = ids[at]
      found[#found + 1] = amount
    end
  end
  return #found > 1 and found or nil
end

return batch.each(function()
  local keys, text = { batch.key(), batch.key() }, batch.arg()
  local reply, ids = {}, nil
  for _, key in ipairs(keys) do
    local label = generation.label(key)
    if generation.isUsed(label) then
      ids = ids or split(text)
      reply[#reply + 1] = amountsIn(key, label, ids)
    end
  end
  return reply
end)
