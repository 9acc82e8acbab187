-- Reads what cache-keys.ts writes: one letter for each entry, naming its lane, and a lane's shared keys only
-- before its first entry in the batch.
local batch = require('redis.batch')

local lanes = {}

-- Returns a function that gives the next entry's lane: a table of its keys, by the given names.
-- With it come the number of entries, and a list that grows by each lane that it meets.
function lanes.reader(names)
  local letters, at, seen, met = { string.byte(batch.arg(), 1, -1) }, 0, {}, {}
  local function nextLane()
    at = at + 1
    local letter = letters[at]
    local lane = seen[letter]
    if not lane then
      -- Naming the busiest fields here saves growing the table for them.
      lane = { generationKey = nil, generation = nil, plainHead = nil }
      for index = 1, #names do
        lane[names[index]] = batch.key()
      end
      seen[letter], met[#met + 1] = lane, lane
    end
    return lane
  end
  return nextLane, #letters, met
end

return lanes
