-- An account is a hash with the figures of one SKU, or of one buyer of it.
--   stock             the units that can be taken; for a buyer, zero less the units taken
--   reserved          a SKU's units in open reservations
--   price, perBuyer   a SKU's terms, as JSON; an unknown SKU has none
-- With no store, a SKU also has:
--   total             stock + reserved + sold, which a sale does not change, so that it writes one field
-- A copy of a row in the store also has:
--   sold
--   epoch, freshUntil when it must be loaded again
--   held:<second>     the units of the attempts admitted in that second that have not ended yet
--   lease, leaseUntil who is loading it
--   moved, rose       the units of the attempts that committed during the load: all, and those that added stock
local batch = require('redis.batch')
local epoch = require('redis.epoch')

local accounts = {}

-- Gives each move the key of its SKU's account as `item`, and of its buyer's as `buyer`.
function accounts.ofMoves(moves)
  for index = 1, #moves do
    local move = moves[index]
    move.item = batch.key()
    move.buyer = move.hasBuyer and batch.key()
  end
end

function accounts.isFresh(key, at)
  local copy = redis.call('HMGET', key, 'freshUntil', 'epoch')
  return copy[1] and copy[1] + 0 > at and epoch.holds(copy[2])
end

function accounts.figures(key)
  return redis.call('HMGET', key, 'stock', 'reserved', 'sold', 'price', 'perBuyer')
end

-- The next reader loads the copy again, and a load that is under way is not installed.
function accounts.outdate(key)
  redis.call('HDEL', key, 'freshUntil', 'lease', 'leaseUntil')
end

-- Redis is slow to turn a number into text, and a batch repeats a few amounts.
local texts = {}

function accounts.add(key, field, amount)
  if amount ~= 0 then
    texts[amount] = texts[amount] or string.format('%d', amount)
    redis.call('HINCRBY', key, field, texts[amount])
  end
end

-- How far a move can put any one figure out of step with the store.
function accounts.units(move)
  return math.max(math.abs(move.stock), math.abs(move.sold))
end

function accounts.heldField(millis)
  return 'held:' .. math.floor(millis / 1000)
end

return accounts
