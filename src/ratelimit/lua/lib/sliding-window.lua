-- Calls are counted in slices, and a slice counts until its last call is a whole window old. So no span of that
-- length admits more than the limit, and the state stays small at any limit.
-- Stored, as little-endian doubles: the sum of the counts; then, oldest first, each slice's last call (Unix ms)
-- and its count. A call reads only the two ends.
local clock = require('redis.clock')
local slices = require('ratelimit.slices')

local SLICE_BYTES = 16

local call, pack, unpack, sub = redis.call, struct.pack, struct.unpack, string.sub

local sliding = {}

-- The state, where its first live slice starts, and the sum from there on.
local function load(key, rule, now)
  local state = call('GET', key)
  if not state then
    return '', 1, 0
  end
  local used, from = unpack('<d', state)
  while from < #state do
    local at, count = unpack('<dd', state, from)
    if at + rule.window > now then
      break
    end
    used, from = used - count, from + SLICE_BYTES
  end
  return state, from, used
end

local function newest(state)
  return unpack('<dd', state, #state - SLICE_BYTES + 1)
end

function sliding.look(key, rule)
  local now = clock.millis()
  local state, from, used = load(key, rule, now)
  local excess, wait = used + rule.cost - rule.limit, 0
  while excess > 0 and from < #state do
    local at, count = unpack('<dd', state, from)
    wait, excess, from = at + rule.window - now, excess - count, from + SLICE_BYTES
  end
  return math.max(rule.limit - used, 0), used > 0 and newest(state) + rule.window - now or 0, wait
end

function sliding.take(key, rule)
  local now = clock.millis()
  local state, from, used = load(key, rule, now)
  used = used + rule.cost
  if used > rule.limit then
    return
  end
  local keep, at, count = #state, now, rule.cost
  if from < keep then
    local lastAt, lastCount = newest(state)
    -- It may even be later than now: the clock of a new master may be behind.
    if lastAt >= slices.startOf(now, rule) then
      keep, at, count = keep - SLICE_BYTES, lastAt > now and lastAt or now, count + lastCount
    end
  end
  slices.save(key, pack('<dc0dd', used, sub(state, from, keep), at, count), rule, keep == #state)
  return rule.limit - used, rule.window
end

function sliding.mark(_, rule)
  return slices.startOf(clock.millis(), rule)
end

function sliding.refund(key, rule, mark)
  local state, from, used = load(key, rule, clock.millis())
  for start = from, #state, SLICE_BYTES do
    local at, count = unpack('<dd', state, start)
    if slices.startOf(at, rule) == mark then
      local back = math.min(count, rule.cost)
      local older, newer = sub(state, from, start - 1), sub(state, start + SLICE_BYTES)
      slices.save(key, pack('<dc0ddc0', used - back, older, at, count - back, newer), rule, false)
      return
    end
  end
end

return sliding
