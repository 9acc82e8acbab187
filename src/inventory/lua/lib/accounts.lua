-- An account is a hash with the figures of one SKU, or of one buyer of it.
--   stock             the units that can be taken; for a buyer, zero less the units taken
--   reserved          a SKU's units in open reservations
--   terms             a SKU's [price, perBuyer] as JSON, which Lua never decodes, so that neither is rounded;
--                     an unknown SKU has none
-- With no store, a SKU also has:
--   total             stock + reserved + sold, which a sale does not change, so that it writes one field
-- A copy of a row in the store also has:
--   sold
--   epoch
--   fresh:<history>   when it must be loaded again; a restart or a failover changes the field's name
--   held:<second>     the units of the attempts admitted in that second that have not ended yet
--   lease, leaseUntil who is loading it
--   moved, rose       the units of the attempts that committed during the load: all, and those that added stock
local batch = require('redis.batch')
local epoch = require('redis.epoch')

local accounts = {}

local freshField

function accounts.freshField()
  freshField = freshField or 'fresh:' .. epoch.history()
  return freshField
end

function accounts.isFresh(key, at)
  local freshUntil = redis.call('HGET', key, accounts.freshField())
  return freshUntil and freshUntil + 0 > at
end

-- The price and the cap, each as JSON.
function accounts.split(terms)
  return string.match(terms, '^%[(.*),(.*)%]$')
end

-- The JSON of the texts { stock, reserved, sold, terms }, which costs Redis and Node less than a list of four.
-- An account with terms has all its figures.
function accounts.figures(fields)
  return fields[4] and '[' .. fields[1] .. ',' .. fields[2] .. ',' .. fields[3] .. ',' .. fields[4] .. ']'
    or 'null'
end

-- The next reader loads the copy again, and a load that is under way is not installed.
function accounts.outdate(key)
  redis.call('HDEL', key, accounts.freshField(), 'lease', 'leaseUntil')
end

-- Redis is slow to turn a number into text, and a batch repeats a few amounts.
local texts = {}

function accounts.add(key, field, amount)
  if amount ~= 0 then
    texts[amount] = texts[amount] or batch.digits(amount)
    redis.call('HINCRBY', key, field, texts[amount])
  end
end

return accounts
