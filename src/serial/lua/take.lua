-- Hands out values from a range that the store granted. The range is a hash: `epoch`, `issued` (the highest
-- value handed out), `last`, and the `size` and time (`at`) of the latest grant.
--
-- ARGV: how long a range is kept after its last use
-- For each entry, which stands for several callers who want the same count:
-- KEYS: the range
-- ARGV: the count; the sum of the callers' counts; the minute that their date is right for, or -1
-- Replies:
--   first                           all were served, from this value up
--   'refill', first, served, epoch, last, size, age
--                                   `served` callers were served, and the range is low or has run out
--   'other-minute', now             nobody was served, as the date may be wrong
local batch = require('redis.batch')
local clock = require('redis.clock')
local epoch = require('redis.epoch')

local MINUTE_MS = 60000

local ttl = batch.arg()
local now = clock.millis()
-- Arguments stay text where they can, because converting them is a large part of an entry's time.
local thisMinute = batch.digits(math.floor(now / MINUTE_MS))

return batch.each(function()
  local key, count, sum, minute = batch.key(), batch.arg(), batch.arg(), batch.arg()
  if minute ~= thisMinute and minute ~= '-1' then
    return { 'other-minute', now }
  end

  local range = redis.call('HMGET', key, 'epoch', 'issued', 'last', 'size', 'at')
  if not epoch.holds(range[1]) then
    -- Values above `issued` may have been handed out and forgotten, so the rest of the range is skipped.
    range = { epoch.new(), 0, 0, 0, 0 }
    redis.call('HSET', key, 'epoch', range[1], 'issued', 0, 'last', 0, 'size', 0, 'at', 0)
  end
  -- Each grant renews the expiry, so a busy range need not.
  local age = now - range[5]
  if age > MINUTE_MS then
    redis.call('PEXPIRE', key, ttl)
  end

  local issued, last, size, wanted = range[2] + 0, range[3] + 0, range[4] + 0, sum + 0
  local left = last - issued
  -- Only the entry that passes the halfway mark fetches ahead, so that the store sees one process and not all.
  local passesMark = left > size / 2 and left - wanted <= size / 2
  if wanted <= left and not passesMark then
    redis.call('HINCRBY', key, 'issued', sum)
    return issued + 1
  end

  local served = math.floor(math.min(wanted, left) / count)
  if served > 0 then
    redis.call('HINCRBY', key, 'issued', served * count)
  end
  return { 'refill', issued + 1, served, range[1], last, size, age }
end)
