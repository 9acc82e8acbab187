-- Ends the holds that admit.lua made.
--
-- KEYS: each move's accounts; the marks to delete
-- ARGV: the moves as JSON; how many calls made them; when they were admitted; the number of marks; and
--   'committed', 'rolledBack', or 'refused' when the store did not agree with the copies
-- Outcome: 'settled'
local accounts = require('inventory.accounts')
local batch = require('redis.batch')

local function settle(key, move, times, heldField, outcome)
  local copy = redis.call('HMGET', key, heldField, 'lease')
  local units = accounts.units(move) * times
  -- With the hold expired or lost, only the store can say what the copy lacks.
  if not copy[1] or copy[1] + 0 < units then
    return accounts.outdate(key)
  end
  accounts.add(key, heldField, -units)
  if outcome == 'committed' then
    local rise = math.max(move.stock, 0) * times
    accounts.add(key, 'stock', rise)
    accounts.add(key, 'reserved', move.reserved * times)
    accounts.add(key, 'sold', move.sold * times)
    if copy[2] then
      accounts.add(key, 'moved', units)
      accounts.add(key, 'rose', rise)
    end
  else
    accounts.add(key, 'stock', math.max(-move.stock, 0) * times)
  end
  if outcome == 'refused' or move.terms then
    accounts.outdate(key)
  end
end

return batch.each(function()
  local moves, times = cjson.decode(batch.arg()), batch.number()
  local heldField, marks, outcome = accounts.heldField(batch.number()), batch.number(), batch.arg()
  accounts.ofMoves(moves)
  for _ = 1, marks do
    redis.call('DEL', batch.key())
  end
  for _, move in ipairs(moves) do
    settle(move.item, move, times, heldField, outcome)
    if move.buyer then
      settle(move.buyer, move, times, heldField, outcome)
    end
  end
  return 'settled'
end)
