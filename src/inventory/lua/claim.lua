-- Reads a copy, or picks the one caller that loads it from the store.
--
-- KEYS: the account
-- ARGV: once, the lease and the copy's lifetime in milliseconds, and a new lease token
-- Outcomes: the figures, if they are fresh; { the lease token }, to load it; 'wait', while another caller loads
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local clock = require('redis.clock')
local epoch = require('redis.epoch')

local now = clock.millis()
local leaseUntil, lifetimeMs, token = batch.digits(now + batch.number()), batch.arg(), batch.arg()

return batch.each(function()
  local key = batch.key()
  local fields = redis.call('HMGET', key, 'stock', 'reserved', 'sold', 'terms', accounts.freshField())
  if fields[5] and fields[5] + 0 > now then
    return accounts.figures(fields)
  end
  local copy = redis.call('HMGET', key, 'epoch', 'lease', 'leaseUntil')
  if not epoch.holds(copy[1]) then
    -- A restored copy holds units for attempts that ended long ago.
    redis.call('DEL', key)
    redis.call('HSET', key, 'epoch', epoch.new())
  elseif copy[2] and copy[2] ~= token and copy[3] + 0 > now then
    return 'wait'
  end
  redis.call('HSET', key, 'lease', token, 'leaseUntil', leaseUntil, 'moved', '0', 'rose', '0')
  redis.call('PEXPIRE', key, lifetimeMs)
  return { token }
end)
