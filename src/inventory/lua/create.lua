-- Adds a SKU to an inventory that has no store.
--
-- KEYS: the account
-- ARGV: the stock; the terms
-- Outcomes: 'created', 'exists'
local batch = require('redis.batch')

return batch.each(function()
  local key, stock, terms = batch.key(), batch.arg(), batch.arg()
  if redis.call('EXISTS', key) == 1 then
    return 'exists'
  end
  redis.call('HSET', key, 'stock', stock, 'reserved', 0, 'total', stock, 'terms', terms)
  return 'created'
end)
