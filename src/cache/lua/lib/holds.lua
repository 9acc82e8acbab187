-- What transactions that are committing have changed. While a subject is held, nothing is stored for it.
-- A lane has one hash, from subject to a packed table of each holder's expiry.
-- A subject is 'i' and an id, 't' and a tag, tags.ANY, or holds.ALL.
local clock = require('redis.clock')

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

local function save(lane, subject, holders)
  if next(holders) then
    redis.call('HSET', lane.holdsKey, subject, cmsgpack.pack(holders))
  else
    redis.call('HDEL', lane.holdsKey, subject)
  end
end

function holds.any(lane, ...)
  for _, packed in ipairs(redis.call('HMGET', lane.holdsKey, ...)) do
    if packed and next(living(packed)) then
      return true
    end
  end
  return false
end

-- Returns whether nobody else holds the subject.
function holds.add(lane, subject, token, millis)
  local holders = living(redis.call('HGET', lane.holdsKey, subject))
  holders[token] = nil
  local alone = next(holders) == nil
  holders[token] = clock.millis() + millis
  save(lane, subject, holders)
  if redis.call('PTTL', lane.holdsKey) < millis then
    redis.call('PEXPIRE', lane.holdsKey, millis)
  end
  return alone
end

function holds.remove(lane, subject, token)
  local holders = living(redis.call('HGET', lane.holdsKey, subject))
  holders[token] = nil
  save(lane, subject, holders)
end

return holds
