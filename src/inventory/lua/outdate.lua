-- Makes the next reader load a copy from the store.
--
-- KEYS: the account
-- Outcome: 'outdated'
local accounts = require('inventory.accounts')
local batch = require('redis.batch')

return batch.each(function()
  accounts.outdate(batch.key())
  return 'outdated'
end)
