-- Describes a lock, and changes nothing.
--
-- Entry: KEYS the lock
-- Reply: { number of waiters, { { process, permits, token, since, expires }, ... } }
local batch = require('redis.batch')
local ledger = require('lock.ledger')

return batch.each(function()
  local lock = ledger.open(batch.key())
  local holders = {}
  ledger.eachHolder(lock, function(entry)
    holders[#holders + 1] = { entry.process, entry.permits, entry.token, entry.since, entry.expires }
  end)
  return { lock.waiters, holders }
end)
