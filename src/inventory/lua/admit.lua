-- Admits postings on their way to the store. It takes their units from the copies and marks their entries,
-- until settle.lua says how they ended or the hold runs out.
--
-- ARGV: the hold in milliseconds; then see lib/posting.lua
-- KEYS and outcomes: see lib/posting.lua
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local clock = require('redis.clock')
local runPostings = require('inventory.posting')

local holdMs = batch.arg()
local heldField = 'held:' .. batch.digits(math.floor(clock.millis() / 1000))

local function mark(key)
  return redis.call('SET', key, '', 'NX', 'PX', holdMs)
end

-- The units held are how far the move can put any one figure out of step with the store.
local function hold(key, move, times)
  accounts.add(key, heldField, math.max(math.abs(move.stock), math.abs(move.sold)) * times)
  -- Units that come back are on sale only once they are committed.
  if move.stock < 0 then
    accounts.add(key, 'stock', move.stock * times)
  end
end

return runPostings({
  areCopies = true,
  adder = function()
    return mark
  end,
  mayRevise = function(revised)
    return redis.call('EXISTS', revised.key) == 0
  end,
  revise = function(revised)
    mark(revised.key)
  end,
  move = function(move, times)
    hold(move.item, move, times)
    if move.buyer and redis.call('EXISTS', move.buyer) == 1 then
      hold(move.buyer, move, times)
    end
  end,
})
