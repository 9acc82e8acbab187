-- A bucket of `limit` tokens that refills evenly, from empty to full in one window. A token is `window` units
-- and each millisecond refills `limit` units, so that no fraction is ever rounded away.
-- Stored: three MessagePack numbers: the units missing, when (Unix ms), and the units refilled per millisecond.
local batch = require('redis.batch')
local clock = require('redis.clock')

local bucket = {}

local function load(key)
  local packed = redis.call('GET', key)
  if not packed then
    return 0
  end
  local missing, at, rate = cmsgpack.unpack(packed)
  return math.max(missing - math.max(clock.millis() - at, 0) * rate, 0), rate
end

local function save(key, missing, rate)
  local fullIn = batch.digits(math.max(math.ceil(missing / rate), 1))
  redis.call('SET', key, cmsgpack.pack(missing, clock.millis(), rate), 'PX', fullIn)
end

local function describe(missing, rate, rule, cost)
  if missing == 0 then
    return rule.limit, 0, 0
  end
  local excess = missing - (rule.limit - cost) * rule.window
  local remaining = math.max(rule.limit - math.ceil(missing / rule.window), 0)
  return remaining, math.ceil(missing / rate), math.max(math.ceil(excess / rate), 0)
end

function bucket.look(key, rule)
  local missing, rate = load(key)
  return describe(missing, rate, rule, rule.cost)
end

function bucket.take(key, rule)
  local missing, rate = load(key)
  if missing > (rule.limit - rule.cost) * rule.window then
    return describe(missing, rate, rule, rule.cost)
  end
  missing = missing + rule.cost * rule.window
  save(key, missing, rule.limit)
  return describe(missing, rule.limit, rule, 0)
end

-- When the bucket would have been full, had the charge not been made.
function bucket.mark(key, rule)
  return clock.millis() + math.floor((load(key) - rule.cost * rule.window) / rule.limit)
end

function bucket.refund(key, rule, mark)
  local missing, rate = load(key)
  if missing > 0 then
    local refilledSince = math.max(clock.millis() - mark, 0) * rate
    save(key, math.max(missing - math.max(rule.cost * rule.window - refilledSince, 0), 0), rate)
  end
end

return bucket
