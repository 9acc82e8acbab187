-- An entry or a lease counts only while it starts with its home's generation. That is random text bound to the
-- server's history, so a clear, an eviction, a restart and a failover all end it for good.
local epoch = require('redis.epoch')

local generation = { LENGTH = 24 }

-- False when the home has none that holds.
function generation.of(home)
  if home.generation == nil then
    local stored = redis.call('GET', home.generationKey)
    home.generation = epoch.holds(stored) and stored
  end
  return home.generation
end

function generation.start(home)
  home.generation = string.sub(epoch.history() .. redis.sha1hex(epoch.token()), 1, generation.LENGTH)
  redis.call('SET', home.generationKey, home.generation)
end

return generation
