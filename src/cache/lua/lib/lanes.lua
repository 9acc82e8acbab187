-- Reads what cache-keys.ts writes.
local batch = require('redis.batch')

local lanes = {}

-- What all entries that can share a batch have in common: the generation, the tag log and the holds.
function lanes.home()
  return { generationKey = batch.key(), tagsKey = batch.key(), holdsKey = batch.key() }
end

-- Returns a function that gives the key of the next entry's Bloom filter. One letter for each entry names its lane,
-- and a lane's key comes only before its first entry in the batch.
function lanes.filterReader()
  local letters, at, seen = batch.arg(), 0, {}
  return function()
    at = at + 1
    local letter = string.byte(letters, at)
    seen[letter] = seen[letter] or batch.key()
    return seen[letter]
  end
end

return lanes
