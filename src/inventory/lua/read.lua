-- Reads from an inventory that has no store.
--
-- KEYS: an account or an entry
-- ARGV: 'item' or 'entry'
-- Outcomes: the figures; the entry's JSON, or nil
local accounts = require('inventory.accounts')
local batch = require('redis.batch')

local function figures(key)
  local item = redis.call('HMGET', key, 'stock', 'reserved', 'total', 'terms')
  item[3] = item[3] and batch.digits(item[3] - item[1] - item[2])
  return accounts.figures(item)
end

return batch.each(function()
  local key, kind = batch.key(), batch.arg()
  return kind == 'item' and figures(key) or redis.call('GET', key)
end)
