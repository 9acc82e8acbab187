-- The frame of every script: it reads the header that exchange.ts writes, runs each entry on its own, and
-- keeps the receipt that makes a resend safe.
--
-- KEYS: the lane's anchor; the receipt, unless delivery is 'free'; then the script's own
-- ARGV: session, delivery ('free' | 'first' | 'again'), sequence, number of entries; then the script's own
local replication = require('redis.replication')

local RECEIPT_TTL_MS = '300000'

local KEYS, ARGV = KEYS, ARGV
local delivery = ARGV[2]
local lastKey = delivery == 'free' and 1 or 2
local lastArg = 4

local batch = { anchor = KEYS[1], session = ARGV[1] }

function batch.key()
  lastKey = lastKey + 1
  return KEYS[lastKey]
end

-- The keys that `batch.key` has yet to give.
function batch.keysAhead()
  return unpack(KEYS, lastKey + 1)
end

function batch.arg()
  lastArg = lastArg + 1
  return ARGV[lastArg]
end

function batch.number()
  lastArg = lastArg + 1
  return ARGV[lastArg] + 0
end

-- An integer as text. `tostring`, `..` and cjson keep only 14 digits.
function batch.digits(integer)
  return string.format('%.0f', integer)
end

local function fill(replies, count, handle, input)
  for index = #replies + 1, count do
    replies[index] = handle(input) or false
  end
end

-- The replies of `count` calls of `handle(input)`. An error becomes the reply of its own call, and the rest go on.
function batch.collect(count, handle, input)
  local replies = {}
  repeat
    local finished, cause = pcall(fill, replies, count, handle, input)
    if not finished then
      replies[#replies + 1] = { err = type(cause) == 'table' and cause.err or tostring(cause) }
    end
  until finished
  return replies
end

local function runEntries(handle, finish)
  local replies = batch.collect(ARGV[4] + 0, handle)
  if finish then
    finish()
  end
  return replies
end

-- Calls `handle` for each entry, then `finish`, and returns the script's reply. Only these two may write.
-- An entry that fails does so alone, so `handle` reads all its keys and arguments first, then checks, then writes.
function batch.each(handle, finish)
  if delivery == 'free' then
    return runEntries(handle, finish)
  end

  local receiptKey, sequence = KEYS[2], ARGV[3] + 0
  local receipt = redis.call('GET', receiptKey)
  local offset, seen, session, history
  if receipt then
    offset, seen, session, history = cmsgpack.unpack_limit(receipt, 3)
    -- A first delivery checks too: it may arrive late, after its own resend.
    if seen >= sequence then
      local _, replies = cmsgpack.unpack_one(receipt, offset)
      return replies
    end
  end

  -- INFO is dear, so it is read once for each connection. An outdated history only makes a resend give up.
  local before = history
  if session ~= batch.session or delivery == 'again' then
    history = replication.id() or batch.session
  end
  -- Only an older receipt of the same history proves that this batch has not run. A missing one may have been
  -- evicted, and after a failover the batch may have run on the old master, and its effect reached SQL.
  if delivery == 'again' and history ~= before then
    return redis.error_reply('NORECEIPT the receipt is gone')
  end

  local replies = runEntries(handle, finish)
  redis.call(
    'SET',
    receiptKey,
    cmsgpack.pack(sequence, batch.session, history, replies),
    'PX',
    RECEIPT_TTL_MS
  )
  return replies
end

return batch
