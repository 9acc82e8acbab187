-- Counts a visitor once in each window.
local batch = require('redis.batch')

local visit = {}

-- Reads an entry's window, in milliseconds or '' when it has no visitor, and the visitor's key.
function visit.read()
  local window = batch.arg()
  return window, window ~= '' and batch.key()
end

function visit.isRepeat(window, key)
  return key and not redis.call('SET', key, 1, 'NX', 'PX', window)
end

return visit
