-- Cuts time into slices of a twentieth of a rule's window.
local batch = require('redis.batch')

local PER_WINDOW = 20

local call, ceil = redis.call, math.ceil

local slices = {}

function slices.startOf(millis, rule)
  return millis - millis % ceil(rule.window / PER_WINDOW)
end

-- Keeps a state for at least a window. Setting an expiry is dear, so only the first write of each slice does.
function slices.save(key, state, rule, isFirst)
  if isFirst then
    call('SET', key, state, 'PX', batch.digits(rule.window + ceil(rule.window / PER_WINDOW)))
  else
    call('SET', key, state, 'KEEPTTL')
  end
end

return slices
