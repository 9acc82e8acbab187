-- One lock is one key. Taken while free, it is a string that expires with the lease of its lone holder:
--
-- '<claim id> <permits> <since> <token> <process>'
--
-- Any further change makes it a hash, which expires with its last entry. Each field is a list of MessagePack values.
--
-- <claim id>: status, permits, expires, since, process, token, lease, before, after
--   The status is 'held', 'waiting', or 'void' to bar a claim that was given up, in case its request is still on its
--   way. The entries of each status are linked in order of arrival, so that no call reads the whole hash.
-- summary: holders, permits, waiters, first id by status, last id by status, sweepAt, keepUntil
--
-- `permits` is how many may hold together: 1 for an exclusive hold, and 0 for a shared one. Times are Redis's, in ms.
local clock = require('redis.clock')

local SUMMARY = 'summary'
local NEVER = 2 ^ 53
local VOIDS_PER_CALL = 4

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
  -- The others expire when they come first in their list.
  if entry.status == 'held' then
    lock.sweepAt = math.min(lock.sweepAt, entry.expires)
  end
end

function ledger.put(lock, entry)
  lock.entries[entry.id], lock.changed[entry.id] = entry, true
  noteExpiry(lock, entry)
end

-- Sets the neighbour on one side of the entry `id`, or with no such entry, one of the list's `ends`.
local function link(lock, id, side, ends, status, neighbour)
  if id then
    ledger.get(lock, id)[side], lock.changed[id] = neighbour, true
  else
    ends[status] = neighbour
  end
end

-- Adds an entry at the end of the list of its status.
function ledger.append(lock, entry)
  entry.before, entry.after = lock.last[entry.status], nil
  link(lock, entry.before, 'after', lock.first, entry.status, entry.id)
  lock.last[entry.status] = entry.id
  ledger.put(lock, entry)
end

function ledger.remove(lock, entry)
  link(lock, entry.before, 'after', lock.first, entry.status, entry.after)
  link(lock, entry.after, 'before', lock.last, entry.status, entry.before)
  lock.entries[entry.id], lock.changed[entry.id] = false, true
end

-- The oldest entry of a status, if there is one.
function ledger.first(lock, status)
  return lock.first[status] and ledger.get(lock, lock.first[status])
end

function ledger.eachHolder(lock, visit)
  local entry = ledger.first(lock, 'held')
  while entry do
    visit(entry)
    entry = entry.after and ledger.get(lock, entry.after)
  end
end

local function sweepHolders(lock)
  lock.holders, lock.sweepAt = 0, NEVER
  ledger.eachHolder(lock, function(entry)
    if entry.expires <= lock.now then
      return ledger.remove(lock, entry)
    end
    noteExpiry(lock, entry)
    lock.holders, lock.permits = lock.holders + 1, entry.permits
  end)
end

-- A call adds one at most, so a few at a time keep up.
local function sweepVoids(lock)
  for _ = 1, VOIDS_PER_CALL do
    local entry = ledger.first(lock, 'void')
    if not entry or entry.expires > lock.now then
      return
    end
    ledger.remove(lock, entry)
  end
end

-- Reads a lock, less the holders whose leases have ended. Nothing is written until `save`.
function ledger.open(key)
  local lock = { key = key, now = clock.millis(), entries = {}, changed = {} }
  -- Unlike GET, MGET does not fail on a hash.
  local text = redis.call('MGET', key)[1]
  local summary = not text and redis.call('HGET', key, SUMMARY)
  if summary then
    lock.holders, lock.permits, lock.waiters, lock.first, lock.last, lock.sweepAt, lock.keepUntil =
      cmsgpack.unpack(summary)
  else
    lock.waiters, lock.first, lock.last, lock.sweepAt, lock.keepUntil = 0, {}, {}, 0, 0
  end
  if text then
    lock.lone = true
    ledger.append(lock, decodeLone(key, text))
  end
  if lock.sweepAt <= lock.now then
    sweepHolders(lock)
  end
  sweepVoids(lock)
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
  if not next(lock.first) then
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
