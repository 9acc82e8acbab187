-- The frame of every script: it reads the header that exchange.ts writes, runs each entry on its own, and
-- keeps the receipt that makes a resend safe.
--
-- KEYS: the lane's anchor; the receipt, unless delivery is 'free'; then the script's own
-- ARGV: session, delivery ('free' | 'first' | 'again'), sequence, number of entries; then the script's own
local RECEIPT_TTL_MS = 300000

local KEYS, ARGV = KEYS, ARGV
local delivery = ARGV[2]
local lastKey = delivery == 'free' and 1 or 2
local lastArg = 4

local batch = { anchor = KEYS[1], session = ARGV[1] }

function batch.key()
  lastKey = lastKey + 1
  return KEYS[lastKey]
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

local function runEntries(handle, finish)
  local replies = {}
  for index = 1, ARGV[4] + 0 do
    local ok, reply = pcall(handle)
    if ok then
      replies[index] = reply or false
    else
      replies[index] = { err = type(reply) == 'table' and reply.err or tostring(reply) }
    end
  end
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
  if receipt then
    -- A first delivery checks too: it may arrive late, after its own resend.
    local offset, seen = cmsgpack.unpack_one(receipt)
    if seen >= sequence then
      local _, replies = cmsgpack.unpack_one(receipt, offset)
      return replies
    end
  elseif delivery == 'again' then
    -- An older receipt would prove that this batch has not run. None proves nothing: it may have been evicted.
    return redis.error_reply('NORECEIPT the receipt is gone')
  end

  local replies = runEntries(handle, finish)
  redis.call('SET', receiptKey, cmsgpack.pack(sequence, replies), 'PX', RECEIPT_TTL_MS)
  return replies
end

return batch
