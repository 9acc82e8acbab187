-- Makes a lease last at least so long from now. It never brings back a hold that has ended.
--
-- Entry: KEYS the lock; ARGV claim id, ms
-- Reply: 'held' | 'lost'
local batch = require('redis.batch')
local clock = require('redis.clock')
local ledger = require('lock.ledger')

return batch.each(function()
  local key, id, lease = batch.key(), batch.arg(), batch.number()
  local lone = ledger.lone(key)
  if lone then
    if lone.id ~= id or lone.expires <= clock.millis() then
      return 'lost'
    end
    redis.call('PEXPIREAT', key, math.max(lone.expires, clock.millis() + lease))
    return 'held'
  end
  local lock = ledger.open(key)
  local entry = ledger.get(lock, id)
  if not entry or entry.status ~= 'held' then
    return 'lost'
  end
  entry.expires = math.max(entry.expires, lock.now + lease)
  ledger.put(lock, entry)
  return 'held'
end, ledger.save)
