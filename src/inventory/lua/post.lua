-- Applies postings for good, in an inventory that has no store.
--
-- KEYS: the ids that are due to expire; those due to be reported; then see lib/posting.lua
-- ARGV and outcomes: see lib/posting.lua
local accounts = require('inventory.accounts')
local batch = require('redis.batch')
local clock = require('redis.clock')
local runPostings = require('inventory.posting')

local queues = { expire = batch.key(), report = batch.key() }
local idOffset = batch.number() + 1

local function enqueue(key, write)
  redis.call('ZADD', queues[write.task], clock.millis() + write.inMs, string.sub(key, idOffset))
end

local ledger = { areCopies = false }

function ledger.mayRevise(key, write)
  local stored = redis.call('GET', key)
  return stored and cjson.decode(stored).revision == write.revision - 1
end

function ledger.add(key, write, stamp)
  write.body = write.body or '{"revision":1,"request":' .. write.request .. ',"stamp":' .. stamp .. '}'
  if write.task == 'prune' then
    return redis.call('SET', key, write.body, 'NX', 'PX', write.inMs)
  end
  local isNew = redis.call('SET', key, write.body, 'NX')
  if isNew then
    enqueue(key, write)
  end
  return isNew
end

function ledger.revise(key, write)
  for _, queue in pairs(queues) do
    redis.call('ZREM', queue, string.sub(key, idOffset))
  end
  if write.task == 'prune' then
    redis.call('SET', key, write.body, 'PX', write.inMs)
  else
    redis.call('SET', key, write.body)
    enqueue(key, write)
  end
end

function ledger.move(move, times)
  accounts.add(move.item, 'stock', move.stock * times)
  accounts.add(move.item, 'reserved', move.reserved * times)
  accounts.add(move.item, 'sold', move.sold * times)
  if move.buyer and redis.call('HINCRBY', move.buyer, 'stock', move.stock * times) >= 0 then
    redis.call('DEL', move.buyer)
  end
  if move.terms then
    for field, json in pairs(move.terms) do
      redis.call('HSET', move.item, field, json)
    end
  end
end

return runPostings(ledger)
