-- One entry of an increment script, as increments.ts writes it.
--
-- KEYS: the key that takes the amounts; the visitor's key, if there is a window.
-- ARGV: ids and amounts in turn, each ended by NUL; the visitor's window in milliseconds, or ''.
local batch = require('redis.batch')

local entry = {}

function entry.read()
  local target, amounts, window = batch.key(), batch.arg(), batch.arg()
  return target, amounts, window ~= '' and { key = batch.key(), window = window }
end

-- Iterates over each id and its amount.
function entry.pairs(amounts)
  return string.gmatch(amounts, '(%Z+)%z(%Z+)%z')
end

-- Whether the visitor has been counted within the window. If not, the window starts now.
function entry.isRepeat(visit)
  return visit and not redis.call('SET', visit.key, 1, 'NX', 'PX', visit.window)
end

return entry
