-- One lock is one key. Taken while free, it is a string that expires with the lease of its lone holder:
--
-- '<claim id> <permits> <since> <token> <process>'
--
-- Any further change makes it a hash, which expires with its last entry. Each field is a list of MessagePack values.
--
-- <claim id>: status, permits, expires, since, process, token, lease, before, after
--   'held' is a holder. 'waiting' is a link of the queue, between the ids `before` and `after`.
--   'void' bars a claim that was given up, in case its request is still on its way.
-- summary: holders, permits, waiters, first, last, sweepAt, keepUntil
--   Absent while the lock has only void entries.
--
-- `permits` is how many may hold together: 1 for an exclusive hold, and 0 for a shared one. Times are Redis's, in ms.
local clock = require('redis.clock')

local SUMMARY = 'summary'
local NEVER = 2 ^ 53

local ledger = {}
local find, sub = string.find, string.sub

local function decode(id, packed)
  local status, permits, expires, since, process, token, lease, before, after = cmsgpack.unpack(packed)
  return {
    id = id,
    status = status,
    permits = permits,
    expires = expires,
    since = since,
    process = process,
    token = token,
    lease = lease,
    before = before,
    after = after,
  }
end

local function encode(e)
  return cmsgpack.pack(
    e.status,
    e.permits,
    e.expires,
    e.since,
    e.process,
    e.token,
    e.lease,
    e.before,
    e.after
  )
end

-- What follows the claim id in a lone holder's string.
function ledger.loneTail(permits, since, token, process)
  return string.format(' %d %.0f %.0f %s', permits, since, token, process)
end

function ledger.loneHolder(text)
  return sub(text, 1, find(text, ' ', 1, true) - 1)
end

local function decodeLone(key, text)
  local id, permits, since, token, process = string.match(text, '^(%S+) (%d+) (%d+) (%d+) (.*)$')
  return {
    id = id,
    status = 'held',
    permits = permits + 0,
    expires = redis.call('PEXPIRETIME', key),
    since = since + 0,
    process = process,
    token = token + 0,
  }
end

-- The entry of a claim, as this call has left it so far. It is false if there is none.
function ledger.get(lock, id)
  if lock.entries[id] == nil then
    local packed = not lock.lone and redis.call('HGET', lock.key, id)
    lock.entries[id] = packed and decode(id, packed)
  end
  return lock.entries[id]
end

local function noteExpiry(lock, entry)
  lock.keepUntil = math.max(lock.keepUntil, entry.expires)
  -- Waiters expire when they reach the head of the queue.
  if entry.status ~= 'waiting' then
    lock.sweepAt = math.min(lock.sweepAt, entry.expires)
  end
end

function ledger.put(lock, entry)
  lock.entries[entry.id], lock.changed[entry.id] = entry, true
  noteExpiry(lock, entry)
end

function ledger.remove(lock, id)
  lock.entries[id], lock.changed[id] = false, true
end

-- Calls `visit` with every entry that is not a waiter's.
function ledger.scan(lock, visit)
  if lock.lone then
    return visit(lock.lone)
  end
  local fields = redis.call('HGETALL', lock.key)
  local waiting = '^' .. cmsgpack.pack('waiting')
  for at = 1, #fields, 2 do
    if fields[at] ~= SUMMARY and not find(fields[at + 1], waiting) then
      visit(decode(fields[at], fields[at + 1]))
    end
  end
end

local function sweep(lock)
  lock.holders, lock.sweepAt = 0, NEVER
  ledger.scan(lock, function(entry)
    if entry.expires <= lock.now then
      return ledger.remove(lock, entry.id)
    end
    noteExpiry(lock, entry)
    if entry.status == 'held' then
      lock.holders, lock.permits = lock.holders + 1, entry.permits
    end
  end)
end

-- Reads a lock, less the holders whose leases have ended. Nothing is written until `save`.
function ledger.open(key)
  local lock = { key = key, now = clock.millis(), entries = {}, changed = {} }
  -- Unlike GET, MGET does not fail on a hash.
  local text = redis.call('MGET', key)[1]
  if text then
    lock.lone = decodeLone(key, text)
    lock.entries[lock.lone.id], lock.changed[lock.lone.id] = lock.lone, true
  end
  local summary = not lock.lone and redis.call('HGET', key, SUMMARY)
  if summary then
    lock.holders, lock.permits, lock.waiters, lock.first, lock.last, lock.sweepAt, lock.keepUntil =
      cmsgpack.unpack(summary)
  else
    lock.waiters, lock.sweepAt, lock.keepUntil = 0, 0, 0
  end
  if lock.sweepAt <= lock.now then
    sweep(lock)
  end
  return lock
end

function ledger.save(lock)
  local key, fields = lock.key, {}
  if lock.lone then
    redis.call('DEL', key)
  end
  for id in pairs(lock.changed) do
    local entry = lock.entries[id]
    if entry then
      fields[#fields + 1], fields[#fields + 2] = id, encode(entry)
    else
      redis.call('HDEL', key, id)
    end
  end
  if lock.holders + lock.waiters == 0 then
    redis.call('HDEL', key, SUMMARY)
  else
    local summary = cmsgpack.pack(
      lock.holders,
      lock.permits,
      lock.waiters,
      lock.first,
      lock.last,
      lock.sweepAt,
      lock.keepUntil
    )
    fields[#fields + 1], fields[#fields + 2] = SUMMARY, summary
  end
  if fields[1] then
    redis.call('HSET', key, unpack(fields))
  end
  redis.call('PEXPIREAT', key, lock.keepUntil)
end

return ledger
