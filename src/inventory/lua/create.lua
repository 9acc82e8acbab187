-- Adds a SKU to an inventory that has no store.
--
-- KEYS: the account
-- ARGV: stock, price and perBuyer, each as JSON
-- Outcomes: 'created', 'exists'
local batch = require('redis.batch')

return batch.each(function()
  local key, stock, price, perBuyer = batch.key(), batch.arg(), batch.arg(), batch.arg()
  if redis.call('EXISTS', key) == 1 then
    return 'exists'
  end
  redis.call('HSET', key, 'stock', stock, 'reserved', 0, 'total', stock, 'price', price, 'perBuyer', perBuyer)
  return 'created'
end)
