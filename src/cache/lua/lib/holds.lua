-- What transactions that are committing have changed. While a subject is held, nothing is stored for it.
-- A home has one hash, from subject to a packed table of each holder's expiry.
-- A subject is 'i' and an id, 't' and a tag, tags.ANY, or holds.ALL. The field 'cursor' is where the sweep goes on.
local clock = require('redis.clock')

local SWEEP_ABOVE = 256
local CURSOR = 'cursor'

local holds = { ALL = '*' }

local function living(packed)
  local holders = {}
  for token, expiry in pairs(packed and cmsgpack.unpack(packed) or {}) do
    if expiry > clock.millis() then
      holders[token] = expiry
    end
  end
  return holders
end

local function save(home, subject, holders)
  if next(holders) then
    redis.call('HSET', home.holdsKey, subject, cmsgpack.pack(holders))
  else
    redis.call('HDEL', home.holdsKey, subject)
  end
end

function holds.any(home, ...)
  for _, packed in ipairs(redis.call('HMGET', home.holdsKey, ...)) do
    if packed and next(living(packed)) then
      return true
    end
  end
  return false
end

-- Returns whether nobody else holds the subject.
function holds.add(home, subject, token, millis)
  local holders = living(redis.call('HGET', home.holdsKey, subject))
  holders[token] = nil
  local alone = next(holders) == nil
  holders[token] = clock.millis() + millis
  save(home, subject, holders)
  if redis.call('PTTL', home.holdsKey) < millis then
    redis.call('PEXPIRE', home.holdsKey, millis)
  end
  return alone
end

function holds.remove(home, subject, token)
  local holders = living(redis.call('HGET', home.holdsKey, subject))
  holders[token] = nil
  save(home, subject, holders)
end

-- A writer that dies leaves its subjects behind, and the writers that go on keep the hash from expiring.
function holds.sweep(home)
  local key = home.holdsKey
  if redis.call('HLEN', key) <= SWEEP_ABOVE then
    return
  end
  local cursor, page = unpack(redis.call('HSCAN', key, redis.call('HGET', key, CURSOR) or '0', 'COUNT', '16'))
  redis.call('HSET', key, CURSOR, cursor)
  for index = 1, #page, 2 do
    if page[index] ~= CURSOR and not next(living(page[index + 1])) then
      redis.call('HDEL', key, page[index])
    end
  end
end

return holds
