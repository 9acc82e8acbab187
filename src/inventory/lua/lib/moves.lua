-- Checks the moves of a posting against the accounts.
local accounts = require('inventory.accounts')
local clock = require('redis.clock')

local MAX_SAFE_INTEGER = 9007199254740991
local NO_CREDIT = { 0, 0 }

local moves = {}

local function isOrder(move)
  return move.stock < 0 and move.reserved + move.sold > 0
end

-- How many times the move fits, and why no more.
local function roomFor(move, freshAt)
  if freshAt and not accounts.isFresh(move.item, freshAt) then
    return 0, 'stale'
  end
  local item = redis.call('HMGET', move.item, 'stock', 'price', 'perBuyer')
  local stock, perBuyer = item[1], item[3]
  move.quoted = '[' .. (item[2] or 'null') .. ',' .. (perBuyer or 'null') .. ']'
  if move.followUp then
    move.deleted = not perBuyer
    return math.huge
  elseif not perBuyer then
    return 0, 'unknown-sku'
  elseif move.stock >= 0 then
    local units = redis.call('HMGET', move.item, 'total', 'reserved', 'sold')
    local total = units[1] or stock + units[2] + units[3]
    return move.stock > MAX_SAFE_INTEGER - total and 0 or math.huge, 'overflow'
  end

  local credit = move.credit or NO_CREDIT
  local room = math.floor((stock + credit[1]) / -move.stock)
  if perBuyer == 'null' or not isOrder(move) then
    move.buyer = nil
  elseif not move.buyer then
    return 0, 'buyer-required'
  elseif room > 0 then
    if freshAt and not accounts.isFresh(move.buyer, freshAt) then
      return 0, 'stale-buyer'
    end
    local allowed = perBuyer + (redis.call('HGET', move.buyer, 'stock') or 0) + credit[2]
    if allowed < room * -move.stock then
      return math.floor(allowed / -move.stock), 'buyer-limit'
    end
  end
  return room, 'insufficient'
end

-- How many times all the moves fit, why no more, and the index from 0 of the move that is the reason.
-- It drops the buyer from a move whose SKU has no cap. Copies must have been fresh at `freshAt`.
function moves.room(list, freshAt)
  local least, reason, culprit = math.huge, '', 0
  for index = 1, #list do
    local room, why = roomFor(list[index], freshAt)
    if room < least then
      least, reason, culprit = room, why, index - 1
    end
    if least <= 0 then
      break
    end
  end
  return least, reason, culprit
end

local stampHead

-- The JSON of a `Stamp`, for moves that fit.
function moves.stamp(list)
  stampHead = stampHead or string.format('{"at":%d,"terms":[', clock.millis())
  local terms = list[1] and list[1].quoted or ''
  for index = 2, #list do
    terms = terms .. ',' .. list[index].quoted
  end
  return stampHead .. terms .. ']}'
end

return moves
