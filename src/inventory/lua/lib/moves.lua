-- Checks the moves of a posting against the accounts.
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local clock = require('redis.clock')

local MAX_SAFE_INTEGER = 9007199254740991
local UNLIMITED = math.huge
local NO_CREDIT = { 0, 0 }
local floor, sub = math.floor, string.sub

local moves = {}

local function isOrder(move)
  return move.stock < 0 and move.reserved + move.sold > 0
end

-- How many times the move fits, and why no more.
local function roomFor(move, freshAt)
  local item
  if freshAt then
    item = redis.call('HMGET', move.item, 'stock', 'terms', accounts.freshField())
    if not item[3] or item[3] + 0 <= freshAt then
      return 0, 'stale'
    end
  else
    item = redis.call('HMGET', move.item, 'stock', 'terms')
  end
  local stock, terms = item[1], item[2]
  move.quoted = terms or '[null,null]'
  if move.followUp then
    move.deleted = not terms
    return UNLIMITED
  elseif not terms then
    return 0, 'unknown-sku'
  elseif move.stock >= 0 then
    local units = redis.call('HMGET', move.item, 'total', 'reserved', 'sold')
    local total = units[1] or stock + units[2] + units[3]
    return move.stock > MAX_SAFE_INTEGER - total and 0 or UNLIMITED, 'overflow'
  end

  local credit = move.credit or NO_CREDIT
  local room = floor((stock + credit[1]) / -move.stock)
  if sub(terms, -5) == 'null]' or not isOrder(move) then
    move.buyer = nil
  elseif not move.buyer then
    return 0, 'buyer-required'
  elseif room > 0 then
    if freshAt and not accounts.isFresh(move.buyer, freshAt) then
      return 0, 'stale-buyer'
    end
    local _, perBuyer = accounts.split(terms)
    local allowed = perBuyer + (redis.call('HGET', move.buyer, 'stock') or 0) + credit[2]
    if allowed < room * -move.stock then
      return floor(allowed / -move.stock), 'buyer-limit'
    end
  end
  return room, 'insufficient'
end

-- How many times all the moves fit, why no more, and the index from 0 of the move that is the reason.
-- It drops the buyer from a move whose SKU has no cap. Copies must have been fresh at `freshAt`.
function moves.room(list, freshAt)
  local least, reason, culprit = UNLIMITED, '', 0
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
  stampHead = stampHead or '{"at":' .. batch.digits(clock.millis()) .. ',"terms":['
  if #list == 1 then
    return stampHead .. list[1].quoted .. ']}'
  end
  local terms = {}
  for index = 1, #list do
    terms[index] = list[index].quoted
  end
  return stampHead .. table.concat(terms, ',') .. ']}'
end

return moves
