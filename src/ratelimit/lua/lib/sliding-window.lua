-- Calls are counted in slices of a twentieth of the window, and a slice counts until its last call is a whole
-- window old. So no span of that length admits more than the limit, and the state stays small at any limit.
-- Stored: a MessagePack list, oldest first, of each slice's last call (Unix ms) and its count.
local clock = require('redis.clock')

local SLICES = 20

local sliding = {}

local function sliceOf(millis, rule)
  return math.floor(millis * SLICES / rule.window)
end

local function load(key, rule)
  local packed = redis.call('GET', key)
  local slices, used = packed and cmsgpack.unpack(packed) or {}, 0
  while slices[1] and slices[1] + rule.window <= clock.millis() do
    table.remove(slices, 1)
    table.remove(slices, 1)
  end
  for at = 2, #slices, 2 do
    used = used + slices[at]
  end
  return slices, used
end

local function describe(slices, used, rule)
  local now, excess = clock.millis(), used + rule.cost - rule.limit
  local wait = 0
  for at = 1, #slices, 2 do
    if excess <= 0 then
      break
    end
    wait, excess = slices[at] + rule.window - now, excess - slices[at + 1]
  end
  return math.max(rule.limit - used, 0), used > 0 and slices[#slices - 1] + rule.window - now or 0, wait
end

function sliding.look(key, rule)
  local slices, used = load(key, rule)
  return describe(slices, used, rule)
end

function sliding.take(key, rule)
  local slices, used = load(key, rule)
  if used + rule.cost > rule.limit then
    return describe(slices, used, rule)
  end
  local now, last = clock.millis(), #slices - 1
  -- At least, not equal: the clock of a new master may be behind.
  if last > 0 and sliceOf(slices[last], rule) >= sliceOf(now, rule) then
    slices[last], slices[last + 1] = math.max(slices[last], now), slices[last + 1] + rule.cost
  else
    slices[last + 2], slices[last + 3] = now, rule.cost
  end
  redis.call('SET', key, cmsgpack.pack(slices), 'PX', rule.windowText)
  return rule.limit - used - rule.cost, rule.window, 0
end

function sliding.mark(_, rule)
  return sliceOf(clock.millis(), rule)
end

function sliding.refund(key, rule, mark)
  local slices = load(key, rule)
  for at = 1, #slices, 2 do
    if sliceOf(slices[at], rule) == mark then
      slices[at + 1] = math.max(slices[at + 1] - rule.cost, 0)
      redis.call('SET', key, cmsgpack.pack(slices), 'KEEPTTL')
      return
    end
  end
end

return sliding
