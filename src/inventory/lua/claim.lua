-- Reads a copy, or picks the one caller that loads it from the store.
--
-- KEYS: the account
-- ARGV: once, the lease and the copy's lifetime in milliseconds; then for each entry, a new lease token
-- Outcomes: the figures, if they are fresh; 'load'; 'wait', while another caller loads
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local clock = require('redis.clock')
local epoch = require('redis.epoch')

local leaseUntil, lifetimeMs = batch.digits(clock.millis() + batch.number()), batch.arg()

return batch.each(function()
  local key, token = batch.key(), batch.arg()
  if accounts.isFresh(key, clock.millis()) then
    return accounts.figures(key)
  end
  local copy = redis.call('HMGET', key, 'epoch', 'lease', 'leaseUntil')
  if not epoch.holds(copy[1]) then
    -- A restored copy holds units for attempts that ended long ago.
    redis.call('DEL', key)
    redis.call('HSET', key, 'epoch', epoch.new())
  elseif copy[2] and copy[2] ~= token and copy[3] + 0 > clock.millis() then
    return 'wait'
  end
  redis.call('HSET', key, 'lease', token, 'leaseUntil', leaseUntil, 'moved', '0', 'rose', '0')
  redis.call('PEXPIRE', key, lifetimeMs)
  return 'load'
end)
