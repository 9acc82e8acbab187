-- Voids what is stored for a subject, revokes its leases, and tells the local tiers in one message.
-- A transaction does so twice: with 'hold' before COMMIT, and with 'release' after it.
--
-- ARGV: channel, hold ms, the lanes
-- KEYS: the home's. Lane KEYS: filter, next filter
-- Entry KEYS, for an id: entry, lease
-- Entry ARGV: subject (see lib/holds.lua), step ('now' | 'hold' | 'release'), token, the number of patched
--   fields, and each one's name and text (see lib/entry.lua), which is '' unless the patch was committed
-- Replies: the server's history
local batch = require('redis.batch')
local bloom = require('cache.bloom')
local entry = require('cache.entry')
local epoch = require('redis.epoch')
local holds = require('cache.holds')
local lanes = require('cache.lanes')
local tags = require('cache.tags')

local channel, holdMs = batch.arg(), batch.number()
local home, nextLane = lanes.home(), lanes.reader({ 'filterKey', 'nextFilterKey' })
local doomed, subjects, hasHeld = {}, {}, false

-- Returns whether this step began the subject's only hold.
local function track(subject, step, token)
  if step == 'release' then
    holds.remove(home, subject, token)
  end
  hasHeld = hasHeld or step == 'hold'
  return step == 'hold' and holds.add(home, subject, token, holdMs)
end

-- Patches can arrive in another order than their commits. So a transaction marks each field with its token before
-- COMMIT, and writes the value afterwards only where its mark survived. Returns false if the entry must go.
local function patch(key, fields, token, isOnlyHold)
  local mark = entry.UNKNOWN .. token
  for name, value in pairs(fields) do
    local stored = redis.pcall('HGET', key, name)
    if type(stored) ~= 'string' then
      return false
    end
    local known = stored == mark and value ~= '' and value
    redis.call('HSET', key, name, isOnlyHold and mark or known or entry.UNKNOWN)
  end
  return next(fields) ~= nil
end

return batch.each(function()
  local lane, subject, step, token, fields = nextLane(), batch.arg(), batch.arg(), batch.arg(), {}
  for _ = 1, batch.number() do
    local name = batch.arg()
    fields[name] = batch.arg()
  end
  local kind = string.sub(subject, 1, 1)
  local entryKey, leaseKey = kind == 'i' and batch.key(), kind == 'i' and batch.key()

  local isOnlyHold = track(subject, step, token)
  if kind == 'i' then
    doomed[#doomed + 1] = leaseKey
    if not patch(entryKey, fields, token, isOnlyHold) then
      doomed[#doomed + 1] = entryKey
    end
    bloom.add(lane, string.sub(subject, 2))
  elseif kind == 't' then
    track(tags.ANY, step, token)
    tags.invalidate(home, subject)
  else
    doomed[#doomed + 1], doomed[#doomed + 2] = home.generationKey, home.tagsKey
    bloom.discard(lane)
  end
  subjects[#subjects + 1] = subject
  return epoch.history()
end, function()
  if doomed[1] then
    redis.call('UNLINK', unpack(doomed))
  end
  -- An ACL may deny the channel. Local tiers then rely on their ttl.
  redis.pcall('PUBLISH', channel, table.concat(subjects, '\0'))
  if hasHeld then
    holds.sweep(home)
  end
end)
