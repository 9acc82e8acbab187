-- Describes a lock, and changes nothing.
--
-- Entry: KEYS the lock
-- Reply: { number of waiters, { process, permits, token, since, expires }, ... }
local batch = require('redis.batch')
local clock = require('redis.clock')
local ledger = require('lock.ledger')

local function describe(entry)
  return { entry.process, entry.permits, entry.token, entry.since, entry.expires }
end

return batch.each(function()
  local key = batch.key()
  local lone = ledger.lone(key)
  if lone and lone.expires > clock.millis() then
    return { 0, describe(lone) }
  end
  local lock = ledger.open(key)
  local reply = { lock.waiters }
  ledger.eachHolder(lock, function(entry)
    reply[#reply + 1] = describe(entry)
  end)
  return reply
end)
