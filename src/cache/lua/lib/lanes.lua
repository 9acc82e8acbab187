-- Reads what cache-keys.ts writes: the home's keys, one letter for each entry, naming its lane, and a lane's own
-- keys only before its first entry in the batch. The home has what all entries that can share a batch have in
-- common: the generation, the tag log and the holds.
local batch = require('redis.batch')

local lanes = {}

function lanes.home()
  return { generationKey = batch.key(), tagsKey = batch.key(), holdsKey = batch.key() }
end

-- Returns a function that gives the next entry's lane: a table of its keys, by the given names.
function lanes.reader(names)
  local letters, at, seen = batch.arg(), 0, {}
  return function()
    at = at + 1
    local letter = string.byte(letters, at)
    local lane = seen[letter]
    if not lane then
      lane = {}
      for index = 1, #names do
        lane[names[index]] = batch.key()
      end
      seen[letter] = lane
    end
    return lane
  end
end

return lanes
