-- An entry or a lease counts only while it starts with its lane's generation. That is random text bound to the
-- server's history, so a clear, an eviction, a restart and a failover all end it for good.
local epoch = require('redis.epoch')

local generation = { LENGTH = 24 }

function generation.accept(lane, stored)
  lane.generation = epoch.holds(stored) and stored
end

-- False when the lane has none that holds.
function generation.of(lane)
  if lane.generation == nil then
    generation.accept(lane, redis.call('GET', lane.generationKey))
  end
  return lane.generation
end

function generation.start(lane)
  lane.generation = string.sub(epoch.history() .. redis.sha1hex(epoch.token()), 1, generation.LENGTH)
  redis.call('SET', lane.generationKey, lane.generation)
end

return generation
