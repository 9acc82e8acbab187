-- A bucket of `limit` tokens that refills evenly, from empty to full in one window. A token is `window` units
-- and each millisecond refills `limit` units, so that no fraction is ever rounded away.
-- Stored, as little-endian doubles: the units missing, when (Unix ms), and the units refilled per millisecond.
local clock = require('redis.clock')
local slices = require('ratelimit.slices')

local call, pack, unpack, ceil, max = redis.call, struct.pack, struct.unpack, math.ceil, math.max

local bucket = {}

-- The units missing now, when the state was saved, and the rate.
local function load(key, now)
  local state = call('GET', key)
  if not state then
    return 0, 0
  end
  local missing, at, rate = unpack('<ddd', state)
  if now > at then
    missing = missing - (now - at) * rate
  end
  return missing > 0 and missing or 0, at, rate
end

local function save(key, rule, missing, now, rate, savedAt)
  slices.save(key, pack('<ddd', missing, now, rate), rule, savedAt < slices.startOf(now, rule))
end

local function describe(missing, rate, rule)
  return max(rule.limit - ceil(missing / rule.window), 0), ceil(missing / rate)
end

function bucket.look(key, rule)
  local missing, _, rate = load(key, clock.millis())
  if missing == 0 then
    return rule.limit, 0, 0
  end
  local remaining, reset = describe(missing, rate, rule)
  return remaining, reset, max(ceil((missing - (rule.limit - rule.cost) * rule.window) / rate), 0)
end

function bucket.take(key, rule)
  local now = clock.millis()
  local missing, savedAt = load(key, now)
  if missing > (rule.limit - rule.cost) * rule.window then
    return
  end
  missing = missing + rule.cost * rule.window
  save(key, rule, missing, now, rule.limit, savedAt)
  return describe(missing, rule.limit, rule)
end

-- When the bucket would have been full, had the charge not been made.
function bucket.mark(key, rule)
  local now = clock.millis()
  return now + math.floor((load(key, now) - rule.cost * rule.window) / rule.limit)
end

function bucket.refund(key, rule, mark)
  local now = clock.millis()
  local missing, savedAt, rate = load(key, now)
  if missing > 0 then
    local refilledSince = max(now - mark, 0) * rate
    save(key, rule, max(missing - max(rule.cost * rule.window - refilledSince, 0), 0), now, rate, savedAt)
  end
end

return bucket
