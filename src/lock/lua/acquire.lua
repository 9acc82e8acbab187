-- Takes a lock, or joins its queue. A waiter calls it again to keep its place and to collect its turn.
--
-- Once:  ARGV the start of every process's channel; this process's name
-- Entry: KEYS the lock; ARGV claim id, '<lease in ms> <permits> <wait | try>'
-- Reply: the fencing token | 'busy' | { 'waiting', ms until a lease may end }
local batch = require('redis.batch')
local clock = require('redis.clock')
local fence = require('lock.fence')
local ledger = require('lock.ledger')
local queue = require('lock.queue')

-- How long a waiter keeps its place without asking again.
local PLACE_MS = 3000
local MAX_WAITERS = 10000

local channels, process = batch.arg(), batch.arg()
local call = redis.call
local termsText, lease, permits, waits, now, token, loneTail, loneUntil

local function readTerms(text)
  local leaseText, permitsText, patience = string.match(text, '^(%d+) (%d+) (%a+)$')
  termsText, lease, permits, waits = text, leaseText + 0, permitsText + 0, patience == 'wait'
  now = clock.millis()
  -- Tokens are compared only within a key, so the free keys of a batch share one.
  token = fence.next()
  loneTail, loneUntil = ledger.loneTail(permits, now, token, process), batch.digits(now + lease)
end

local function contend(lock, id)
  local entry = ledger.get(lock, id)
  if entry and entry.status == 'waiting' then
    entry.expires = now + PLACE_MS
    ledger.put(lock, entry)
  end
  local settled = queue.advance(lock, channels)

  if not entry then
    entry = { id = id, permits = permits, expires = now + PLACE_MS, process = process, lease = lease }
    if lock.waiters == 0 and queue.hasRoom(lock, permits) then
      queue.grant(lock, entry, now + lease)
    elseif waits and lock.waiters < MAX_WAITERS then
      queue.join(lock, entry)
    end
  end

  if entry.status == 'held' then
    entry.expires = now + lease
    ledger.put(lock, entry)
    return entry.token
  elseif entry.status == 'waiting' then
    return { 'waiting', settled and math.min(lock.sweepAt - now, PLACE_MS) or 0 }
  end
  return 'busy'
end

return batch.each(function()
  local key, id, terms = batch.key(), batch.arg(), batch.arg()
  if terms ~= termsText then
    readTerms(terms)
  end

  if not ledger.isOpen(key) then
    if call('SET', key, id .. loneTail, 'NX', 'PXAT', loneUntil) then
      return token
    end
    -- A refused try leaves a lone holder's string as it is, and so its release as cheap.
    local lone = not waits and permits == 1 and call('MGET', key)[1]
    if lone and ledger.loneHolder(lone) ~= id then
      return 'busy'
    end
  end
  return contend(ledger.open(key), id)
end, function()
  fence.save()
  ledger.save()
end)
