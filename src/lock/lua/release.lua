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

-- Lone holders, the usual case, are read with one command and deleted with another.
local lones, freed, at = voids and {} or redis.call('MGET', batch.keysAhead()), {}, 0

local function settle(lock, id)
  local entry = ledger.get(lock, id)
  local held = entry and entry.status == 'held'
  if entry and (voids or entry.status ~= 'void') then
    queue.leave(lock, entry)
  end
  if voids then
    ledger.append(lock, { id = id, status = 'void', expires = lock.now + VOID_MS })
  end
  queue.advance(lock, channels)
  return held and 1 or 0
end

return batch.each(function()
  at = at + 1
  local key, id, lone = batch.key(), batch.arg(), lones[at]
  if lone then
    if ledger.loneHolder(lone) ~= id then
      return 0
    end
    freed[#freed + 1] = key
    return 1
  end
  return settle(ledger.open(key), id)
end, function()
  if freed[1] then
    redis.call('DEL', unpack(freed))
  end
  fence.save()
  ledger.save()
end)
