-- Ends the holds that admit.lua made.
--
-- KEYS: the marks to delete; the accounts
-- ARGV: the number of marks; the number of accounts; how the holds ended; then for each account, the second
--   in which its holds were made, their units as a negative number, what to add to stock, reserved and sold,
--   and '1' if the copy must be loaded again
-- Outcome: 'settled'
local accounts = require('inventory.accounts')
local batch = require('redis.batch')

local function add(key, field, amount)
  if amount ~= '0' then
    redis.call('HINCRBY', key, field, amount)
  end
end

local function settle(isCommitted, key, second, freed, stock, reserved, sold, isOutdated)
  local heldField = 'held:' .. second
  local copy = redis.call('HMGET', key, heldField, 'lease')
  -- With the hold expired or lost, only the store can say what the copy lacks.
  if not copy[1] or copy[1] + freed < 0 then
    return accounts.outdate(key)
  end
  add(key, heldField, freed)
  add(key, 'stock', stock)
  add(key, 'reserved', reserved)
  add(key, 'sold', sold)
  if isCommitted and copy[2] then
    accounts.add(key, 'moved', -freed)
    add(key, 'rose', stock)
  end
  if isOutdated == '1' then
    accounts.outdate(key)
  end
end

return batch.each(function()
  local marks, count, isCommitted = batch.number(), batch.number(), batch.arg() == 'committed'
  local keys, changes, arg = {}, {}, batch.arg
  for at = 1, marks do
    keys[at] = batch.key()
  end
  for at = 1, count do
    changes[at] = { batch.key(), arg(), arg(), arg(), arg(), arg(), arg() }
  end
  for at = 1, marks do
    redis.call('DEL', keys[at])
  end
  for at = 1, count do
    settle(isCommitted, unpack(changes[at]))
  end
  return 'settled'
end)
