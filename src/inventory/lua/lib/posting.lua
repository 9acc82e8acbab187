-- Runs script entries that each hold a posting and the number of calls that make it.
--
-- KEYS: each move's accounts; the revised entry, if any; the added entry of each call, if any
-- ARGV: the posting as JSON (see posting-batcher.ts); the number of calls
-- Reply: how many calls, from the first, were not refused; why the rest were; the index of the move that is
--   the reason; the stamp; then the position of each call that met a conflict instead
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local moves = require('inventory.moves')

-- `ledger` says what becomes of a posting that fits:
--   areCopies              whether accounts can be stale
--   mayRevise(key, write)  whether the revised entry can be written
--   add(key, write, stamp) writes the added entry unless its key exists, and says whether it did
--   revise(key, write)
--   move(move, times)
local function post(ledger)
  local posting, calls = cjson.decode(batch.arg()), batch.number()
  local added, revised = posting.added, posting.revised
  accounts.ofMoves(posting.moves)
  local revisedKey = revised and batch.key()
  local addedKeys = {}
  for call = 1, added and calls or 0 do
    addedKeys[call] = batch.key()
  end

  if revised and not ledger.mayRevise(revisedKey, revised) then
    return { 0, '', 0, '', 0 }
  end
  local room, reason, culprit = moves.room(posting.moves, ledger.areCopies)
  local stamp = room > 0 and moves.stamp(posting.moves) or ''
  local times = added and 0 or math.max(0, math.min(room, calls))
  local reply = { times, reason, culprit, stamp }
  for call, key in ipairs(addedKeys) do
    if times < room and ledger.add(key, added, stamp) then
      times = times + 1
      reply[1] = call
    elseif times < room or redis.call('EXISTS', key) == 1 then
      reply[#reply + 1] = call - 1
    end
  end

  if times > 0 then
    if revised then
      ledger.revise(revisedKey, revised)
    end
    for _, move in ipairs(posting.moves) do
      if not move.deleted then
        ledger.move(move, times)
      end
    end
  end
  return reply
end

return function(ledger)
  return batch.each(function()
    return post(ledger)
  end)
end
