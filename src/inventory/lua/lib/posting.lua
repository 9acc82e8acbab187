-- Runs script entries that each hold a posting and the number of calls that make it.
--
-- KEYS: each move's accounts; the revised entry, if any; the added entry of each call, if any
-- ARGV: the posting and the number of calls, as JSON (see posting-operation.ts); the revised entry, if any;
--   the added entries' request, if any
-- Outcomes: the stamp, if every call was posted. Otherwise: how many calls, from the first, were not refused;
--   why the rest were; the index of the move that is the reason; the stamp; then the position of each call
--   that met a conflict instead
local batch = require('redis.batch')
local clock = require('redis.clock')
local moves = require('inventory.moves')

-- A posting names no SKU, so most of a batch read alike. Each entry sets afresh all that it adds to one.
local decoded = {}

local function readPosting()
  local json = batch.arg()
  local posting = decoded[json]
  if not posting then
    posting = cjson.decode(json)
    decoded[json] = posting
  end
  for index = 1, #posting.moves do
    local move = posting.moves[index]
    move.item = batch.key()
    move.buyer = move.hasBuyer and batch.key()
  end
  if posting.revised then
    posting.revised.key, posting.revised.body = batch.key(), batch.arg()
  end
  if posting.added then
    posting.added.request = batch.arg()
    for call = 1, posting.calls do
      posting.added[call] = batch.key()
    end
  end
  return posting
end

-- Adds entries while there is room. Returns how many, the last call to add one, and the calls in conflict.
local function addEntries(add, keys, calls, room)
  local times, last, conflicts = 0, 0, {}
  for call = 1, calls do
    if times < room and add(keys[call]) then
      times, last = times + 1, call
    elseif times < room or redis.call('EXISTS', keys[call]) == 1 then
      conflicts[#conflicts + 1] = call - 1
    end
  end
  return times, last, conflicts
end

-- `ledger` says what becomes of a posting that fits:
--   areCopies            whether accounts can be stale
--   isTrial              whether nothing does; it then needs none of the functions
--   mayRevise(revised)   whether the revised entry can be written
--   revise(revised)
--   adder(added, stamp)  a function that writes the entry to a key unless that exists, and says whether it did
--   move(move, times)
local function post(ledger)
  local posting = readPosting()
  local calls, added, revised, list = posting.calls, posting.added, posting.revised, posting.moves
  if revised and not ledger.mayRevise(revised) then
    return { 0, '', 0, '', 0 }
  end

  local freshAt = ledger.areCopies and clock.millis() - (posting.waitedMs or 0)
  local room, reason, culprit = moves.room(list, freshAt)
  local stamp = room > 0 and moves.stamp(list) or ''
  if ledger.isTrial and room > 0 then
    return stamp
  end
  local times = room < calls and math.max(room, 0) or calls
  local passed, conflicts = times, nil
  if added then
    times, passed, conflicts = addEntries(room > 0 and ledger.adder(added, stamp), added, calls, room)
  end
  if times > 0 then
    if revised then
      ledger.revise(revised)
    end
    for index = 1, #list do
      if not list[index].deleted then
        ledger.move(list[index], times)
      end
    end
  end
  return times == calls and stamp or { passed, reason, culprit, stamp, unpack(conflicts or {}) }
end

return function(ledger)
  return batch.each(function()
    return post(ledger)
  end)
end
