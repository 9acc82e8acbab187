-- One lock is one key. Taken while free, it is a string that expires with the lease of its lone holder:
--
-- '<claim id> <permits> <since> <token> <process>'
--
-- Any change but a renewal makes it a hash, which expires with its last entry. Each field is a MessagePack sequence.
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
-- The locks that this script call has read, by key.
local opened = {}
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

-- The entry of a lone holder, if the lock is a string. Redis keeps that for a moment after its lease has ended.
function ledger.lone(key)
  -- Unlike GET, MGET does not fail on a hash.
  local text = redis.call('MGET', key)[1]
  if not text then
    return nil
  end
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

local function read(key)
  local lock = { key = key, now = clock.millis(), entries = {}, changed = {} }
  local lone = ledger.lone(key)
  local summary = not lone and redis.call('HGET', key, SUMMARY)
  if summary then
    lock.holders, lock.permits, lock.waiters, lock.first, lock.last, lock.sweepAt, lock.keepUntil =
      cmsgpack.unpack(summary)
  else
    lock.waiters, lock.first, lock.last, lock.sweepAt, lock.keepUntil = 0, {}, {}, 0, 0
  end
  if lone then
    lock.lone = true
    ledger.append(lock, lone)
  end
  if lock.sweepAt <= lock.now then
    sweepHolders(lock)
  end
  return lock
end

-- A lock, less the holders whose leases have ended. A batch's entries share it, and nothing is written until `save`.
function ledger.open(key)
  opened[key] = opened[key] or read(key)
  sweepVoids(opened[key])
  return opened[key]
end

-- While a lock is open, what Redis has under the key is out of date.
function ledger.isOpen(key)
  return opened[key] ~= nil
end

local function write(lock)
  local key, fields, removed = lock.key, {}, {}
  if lock.lone then
    redis.call('DEL', key)
  end
  for id in pairs(lock.changed) do
    local entry = lock.entries[id]
    if entry then
      fields[#fields + 1], fields[#fields + 2] = id, encode(entry)
    else
      removed[#removed + 1] = id
    end
  end
  redis.call('HDEL', key, SUMMARY, unpack(removed))
  if next(lock.first) then
    local summary = cmsgpack.pack(
      lock.holders,
      lock.permits,
      lock.waiters,
      lock.first,
      lock.last,
      lock.sweepAt,
      lock.keepUntil
    )
    redis.call('HSET', key, SUMMARY, summary, unpack(fields))
    redis.call('PEXPIREAT', key, lock.keepUntil)
  end
end

-- An error here would fail a whole batch whose waiters may have been told of their turn. None is expected: a full
-- Redis refuses a script before it starts, and the limits on holders and steps keep each `unpack` under 4,000 values.
function ledger.save()
  for _, lock in pairs(opened) do
    write(lock)
  end
end

return ledger
