-- Who may hold a lock next: first come, first served.
local fence = require('lock.fence')
local ledger = require('lock.ledger')

-- Finding the leases that have ended reads every holder, so their number is bounded.
local MAX_READERS = 1000

local queue = {}

-- A crowd of readers or of dead waiters is worked off over several calls, so that none blocks Redis for long.
local stepsLeft = 128

-- Holders of one kind share a lock up to their number of permits. Different kinds take turns.
function queue.hasRoom(lock, permits)
  return lock.holders == 0
    or (permits == lock.permits and lock.holders < (permits == 0 and MAX_READERS or permits))
end

function queue.grant(lock, entry, expires)
  entry.status, entry.token, entry.since, entry.expires = 'held', fence.next(), lock.now, expires
  lock.holders, lock.permits = lock.holders + 1, entry.permits
  ledger.append(lock, entry)
end

function queue.join(lock, entry)
  entry.status, entry.since, lock.waiters = 'waiting', lock.now, lock.waiters + 1
  ledger.append(lock, entry)
end

-- Takes out an entry of any status.
function queue.leave(lock, entry)
  if entry.status == 'waiting' then
    lock.waiters = lock.waiters - 1
  elseif entry.status == 'held' then
    lock.holders = lock.holders - 1
  end
  ledger.remove(lock, entry)
end

-- A waiter whose process is seen to listen gets its whole lease, and starts on the message alone. Any other
-- may be dead, so it holds only for as long as it would have kept its place, unless it comes to ask.
local function handOver(lock, entry, channels)
  local client, number = string.match(entry.id, '^(.*)%.(.*)$')
  local channel = channels .. client
  local listens = (redis.pcall('PUBSUB', 'NUMSUB', channel)[2] or 0) > 0
  queue.grant(lock, entry, listens and lock.now + entry.lease or entry.expires)
  -- Where an ACL denies the channel, waiters poll.
  redis.pcall('PUBLISH', channel, listens and string.format('%s %.0f', number, entry.token) or number)
end

-- Admits waiters from the head while there is room, and drops the dead. Returns false if it stopped early.
function queue.advance(lock, channels)
  while lock.waiters > 0 do
    local entry = ledger.first(lock, 'waiting')
    local alive = entry.expires > lock.now
    if alive and not queue.hasRoom(lock, entry.permits) then
      break
    end
    queue.leave(lock, entry)
    if alive then
      handOver(lock, entry, channels)
    end
    stepsLeft = stepsLeft - 1
    if stepsLeft <= 0 then
      return lock.waiters == 0
    end
  end
  return true
end

return queue
