-- Corrects a copy by the row that its lease holder has read. The row may or may not include the attempts
-- that are in flight, so it gives each figure a range, and a figure moves only if it is outside. A right copy
-- thus stays right, and with nothing in flight the copy equals the row. No version column is needed.
--
-- KEYS: the account
-- ARGV: once, the refresh, the hold and the copy's lifetime in milliseconds; then for each entry, the lease
--   token and the row as JSON
-- Outcomes: the figures; 'wait', if the lease is lost
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local clock = require('redis.clock')

local refreshMs, holdMs, lifetimeMs = batch.number(), batch.number(), batch.arg()
local freshUntil = batch.digits(clock.millis() + refreshMs)

-- The account's fields, and the units in flight. Holds that have run out are dropped.
local function read(key)
  local fields, copy, held = redis.call('HGETALL', key), {}, 0
  for at = 1, #fields, 2 do
    local field, value = fields[at], fields[at + 1]
    local second = string.match(field, '^held:(%d+)$')
    if not second then
      copy[field] = value
    elseif (second + 1) * 1000 + holdMs > clock.millis() then
      held = held + value
    else
      redis.call('HDEL', key, field)
    end
  end
  return copy, held
end

local function clamp(figure, least, most)
  local number = tonumber(figure) or least
  -- Most figures are right, and Redis is slow to turn a number into text.
  return number >= least and number <= most and figure or math.min(math.max(number, least), most)
end

return batch.each(function()
  local key, token, row = batch.key(), batch.arg(), cjson.decode(batch.arg())
  local copy, held = read(key)
  if copy.lease ~= token then
    return 'wait'
  end
  local doubt = held + copy.moved
  redis.call('HDEL', key, 'lease', 'leaseUntil', 'moved', 'rose', 'terms')
  redis.call(
    'HSET',
    key,
    accounts.freshField(),
    freshUntil,
    'stock',
    clamp(copy.stock, row.stock - doubt, row.stock + copy.rose),
    'reserved',
    clamp(copy.reserved, row.reserved - doubt, row.reserved + doubt),
    'sold',
    clamp(copy.sold, row.sold - doubt, row.sold + doubt)
  )
  if row.terms then
    redis.call('HSET', key, 'terms', row.terms)
  end
  redis.call('PEXPIRE', key, lifetimeMs)
  return accounts.figures(redis.call('HMGET', key, 'stock', 'reserved', 'sold', 'terms'))
end)
