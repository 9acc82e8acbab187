-- A generation is a hash of the amounts that one shard has gathered for the store, by id. Each shard has an open
-- one, which increments write to, and at most one sealed one, which never changes and is being flushed.
--
-- The field '', which is no id, holds the label: `<stream>:<sequence>:<time of the first increment>`. It is
-- inside the hash, so that every copy of the amounts, in any snapshot or replica, bears it.
local batch = require('redis.batch')
local clock = require('redis.clock')
local epoch = require('redis.epoch')

local generation = { LABEL = '' }

function generation.label(key)
  return redis.call('HGET', key, generation.LABEL)
end

-- An unused generation has no time yet, and no amounts.
function generation.isUsed(label)
  return label and string.sub(label, -1) ~= ':'
end

-- The label of the unused generation that follows this one.
function generation.after(label)
  local stream, sequence = string.match(label, '^(%x+):(%d+):')
  return stream .. ':' .. batch.digits(sequence + 1) .. ':'
end

-- Readies an open generation for increments. False means that it must be flushed first: it is from an earlier
-- history, so the store may have taken it already, and would then ignore whatever we added.
function generation.prepare(key)
  local label = generation.label(key)
  if generation.isUsed(label) then
    return epoch.holds(label)
  end
  if not epoch.holds(label) then
    label = epoch.history() .. string.sub(redis.sha1hex(epoch.token()), 1, 12) .. ':1:'
  end
  redis.call('HSET', key, generation.LABEL, label .. batch.digits(clock.millis()))
  return true
end

return generation
