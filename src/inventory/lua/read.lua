-- Reads from an inventory that has no store.
--
-- KEYS: an account or an entry
-- ARGV: 'item' or 'entry'
-- Outcomes: the figures; the entry's JSON, or nil
local batch = require('redis.batch')
local figures = require('inventory.figures')

return batch.each(function()
  local key, kind = batch.key(), batch.arg()
  return kind == 'item' and figures(key) or redis.call('GET', key)
end)
