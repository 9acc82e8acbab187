-- Applies postings for good, in an inventory that has no store.
--
-- KEYS: the ids that are due to expire; those due to be reported; then see lib/posting.lua
-- ARGV: the length of an entry's key before its id; then see lib/posting.lua
-- Outcomes: see lib/posting.lua
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local clock = require('redis.clock')
local runPostings = require('inventory.posting')

local queues = { expire = batch.key(), report = batch.key() }
local idOffset = batch.number() + 1

-- Makes a function that stores an entry until its task is due. `mode` is SET's NX or XX.
local function writer(write, body, mode)
  local dueAt = batch.digits(clock.millis() + write.inMs)
  local queue = queues[write.task]
  return function(key)
    if not queue then
      return redis.call('SET', key, body, mode, 'PXAT', dueAt)
    end
    return redis.call('SET', key, body, mode) and redis.call('ZADD', queue, dueAt, string.sub(key, idOffset))
  end
end

local ledger = { areCopies = false }

function ledger.adder(added, stamp)
  return writer(added, '{"revision":1,"request":' .. added.request .. ',"stamp":' .. stamp .. '}', 'NX')
end

function ledger.mayRevise(revised)
  local stored = redis.call('GET', revised.key)
  -- It is the first field, and decoding all of a large order would be slow.
  return stored and tonumber(string.match(stored, '"revision":(%d+)')) == revised.revision - 1
end

function ledger.revise(revised)
  for _, queue in pairs(queues) do
    redis.call('ZREM', queue, string.sub(revised.key, idOffset))
  end
  writer(revised, revised.body, 'XX')(revised.key)
end

function ledger.move(move, times)
  accounts.add(move.item, 'stock', move.stock * times)
  accounts.add(move.item, 'reserved', move.reserved * times)
  accounts.add(move.item, 'total', (move.stock + move.reserved + move.sold) * times)
  if move.buyer and redis.call('HINCRBY', move.buyer, 'stock', move.stock * times) >= 0 then
    redis.call('DEL', move.buyer)
  end
  if move.terms then
    local price, perBuyer = accounts.split(redis.call('HGET', move.item, 'terms'))
    local terms = '[' .. (move.terms.price or price) .. ',' .. (move.terms.perBuyer or perBuyer) .. ']'
    redis.call('HSET', move.item, 'terms', terms)
  end
end

return runPostings(ledger)
