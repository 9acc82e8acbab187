-- Describes a lock, and changes nothing.
--
-- Entry: KEYS the lock
-- Reply: { number of waiters, { { process, permits, token, since, expires }, ... } }
local batch = require('redis.batch')
local ledger = require('lock.ledger')

return batch.each(function()
  local lock = ledger.open(batch.key())
  local holders = {}
  ledger.scan(lock, function(entry)
    if entry.status == 'held' and entry.expires > lock.now then
      holders[#holders + 1] = { entry.process, entry.permits, entry.token, entry.since, entry.expires }
    end
  end)
  return { lock.waiters, holders }
end)
