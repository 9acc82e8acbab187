-- A counter that expires one window after its first call.
-- Stored: an integer.
local call = redis.call

local fixed = {}

local function millisLeft(key, rule)
  local left = call('PTTL', key)
  -- Without an expiry the counter would refuse for good, and after the clock steps back, for too long.
  if left == -1 or left > rule.window then
    call('PEXPIRE', key, rule.windowText)
    return rule.window
  end
  return left > 0 and left or 1
end

function fixed.look(key, rule)
  local used = call('GET', key)
  if not used then
    return rule.limit, 0, 0
  end
  local remaining, left = math.max(rule.limit - used, 0), millisLeft(key, rule)
  return remaining, left, rule.cost > remaining and left or 0
end

function fixed.take(key, rule)
  local used = call('INCRBY', key, rule.costText)
  if used == rule.cost then
    call('PEXPIRE', key, rule.windowText)
    return rule.limit - used, rule.window
  elseif used <= rule.limit then
    return rule.limit - used, millisLeft(key, rule)
  end
  call('DECRBY', key, rule.costText)
end

function fixed.mark(key)
  return call('PEXPIRETIME', key)
end

function fixed.refund(key, rule, mark)
  if fixed.mark(key) == mark and call('DECRBY', key, rule.costText) <= 0 then
    call('DEL', key)
  end
end

return fixed
