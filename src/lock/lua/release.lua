-- Ends a claim, whether it holds or waits, and hands the lock to whoever is next.
--
-- Once:  ARGV the start of every process's channel; 'void' to bar the claims from coming back, or 'end'
-- Entry: KEYS the lock; ARGV claim id
-- Reply: 1 if the claim held the lock, else 0
local batch = require('redis.batch')
local fence = require('lock.fence')
local ledger = require('lock.ledger')
local queue = require('lock.queue')

local VOID_MS = 60000

local channels, voids = batch.arg(), batch.arg() == 'void'
local call = redis.call

return batch.each(function()
  local key, id = batch.key(), batch.arg()
  if not voids and call('HLEN', key) <= 1 then
    return call('HDEL', key, id)
  end

  local lock = ledger.open(key)
  local entry = ledger.get(lock, id)
  local status = entry and entry.status
  if status == 'held' then
    lock.holders = lock.holders - 1
    ledger.remove(lock, id)
  elseif status == 'waiting' then
    queue.leave(lock, entry)
  end
  if voids then
    ledger.put(lock, { id = id, status = 'void', expires = lock.now + VOID_MS })
  end
  queue.advance(lock, channels)
  ledger.save(lock)
  return status == 'held' and 1 or 0
end, fence.save)
