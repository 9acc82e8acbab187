-- Ends or extends a lease. A lease that was revoked stores nothing.
--
-- ARGV: version, layout, 'plain' if hits are read outside Lua or ''
-- KEYS: the home's
-- Entry KEYS: entry, lease. ARGV: lease, then one of
--   'renew', lease ms
--   'drop'
--   'store', fresh ms, ms to keep it, JSON tags, value; for a hash also the number of fields, and each name and value
-- Replies: 'done' | 'revoked'
local batch = require('redis.batch')
local clock = require('redis.clock')
local entry = require('cache.entry')
local generation = require('cache.generation')
local holds = require('cache.holds')
local lanes = require('cache.lanes')
local tags = require('cache.tags')

local version, isHash, isPlain = batch.arg(), batch.arg() == 'hash', batch.arg() == 'plain'
local home = lanes.home()

local function readValue()
  local value = { freshMs = batch.arg(), keepMs = batch.arg(), tags = batch.arg(), text = batch.arg() }
  for index = 1, isHash and 2 * batch.number() or 0 do
    value[index] = batch.arg()
  end
  return value
end

-- The entry gets the lease's generation, so it is void from the start if that has ended.
local function store(key, lease, value)
  local terms = ''
  if value.tags ~= '[]' or value.keepMs ~= value.freshMs then
    local number, names = string.match(lease, '^%d+', generation.LENGTH + 1), cjson.decode(value.tags)
    if names[1] and (not tags.untouchedSince(home, number + 0, names) or holds.any(home, unpack(names))) then
      return 'revoked'
    end
    terms = batch.digits(clock.millis() + value.freshMs) .. ' ' .. number .. ' ' .. value.tags
  end
  local text = string.sub(lease, 1, generation.LENGTH) .. version .. terms .. '\n' .. value.text
  if isHash or #text > entry.LARGE_BYTES and not isPlain then
    redis.call('DEL', key)
    redis.call('HSET', key, '', text, unpack(value))
    redis.call('PEXPIRE', key, value.keepMs)
  else
    redis.call('SET', key, text, 'PX', value.keepMs)
  end
  return 'done'
end

return batch.each(function()
  local entryKey, leaseKey, lease, action = batch.key(), batch.key(), batch.arg(), batch.arg()
  local leaseMs = action == 'renew' and batch.arg()
  local value = action == 'store' and readValue()
  if redis.call('GET', leaseKey) ~= lease then
    return 'revoked'
  end
  if leaseMs then
    redis.call('PEXPIRE', leaseKey, leaseMs)
  elseif value then
    redis.call('DEL', leaseKey)
    return store(entryKey, lease, value)
  else
    redis.call('DEL', leaseKey, entryKey)
  end
  return 'done'
end)
