-- Voids what is stored for subjects, revokes their leases, and tells the local tiers in one message.
-- A transaction does so twice: with 'hold' before COMMIT, and with 'release' after it.
--
-- ARGV: channel, hold ms
-- KEYS: the home's
-- Entry KEYS: the filter and next filter of each lane that has an id; those to delete; each patched entry
-- Entry ARGV: step ('now' | 'hold' | 'release'), token, the subjects (see lib/holds.lua) joined by NUL with the ids
--   last, a byte for each id with the place of its lane's filter, and the number of keys of each of the three kinds.
--   Then for each patch: its subject, the number of fields, and each one's name and text (see lib/entry.lua),
--   which is '' unless the patch was committed
-- Replies: the server's history
local batch = require('redis.batch')
local bloom = require('cache.bloom')
local entry = require('cache.entry')
local epoch = require('redis.epoch')
local holds = require('cache.holds')
local lanes = require('cache.lanes')
local tags = require('cache.tags')

local channel, holdMs = batch.arg(), batch.number()
local home = lanes.home()
local message, hasHeld = {}, false

local function readList(count, read)
  local list = {}
  for index = 1, count do
    list[index] = read()
  end
  return list
end

local function readPatch()
  return { key = batch.key(), subject = batch.arg(), fields = readList(2 * batch.number(), batch.arg) }
end

-- Returns whether this step began the subject's only hold.
local function track(subject, step, token)
  if step == 'release' then
    holds.remove(home, subject, token)
  end
  hasHeld = hasHeld or step == 'hold'
  return step == 'hold' and holds.add(home, subject, token, holdMs)
end

-- Patches can arrive in another order than their commits. So a transaction marks each field with its token before
-- COMMIT, and writes the value afterwards only where its mark survived.
local function patch(key, fields, mark, isOnlyHold)
  for index = 1, #fields, 2 do
    local name, value = fields[index], fields[index + 1]
    local stored = redis.pcall('HGET', key, name)
    if type(stored) ~= 'string' then
      return redis.call('UNLINK', key)
    end
    local known = stored == mark and value ~= '' and value
    redis.call('HSET', key, name, isOnlyHold and mark or known or entry.UNKNOWN)
  end
end

return batch.each(function()
  local step, token, subjects, filterPlaces = batch.arg(), batch.arg(), batch.arg(), batch.arg()
  local filters, doomed = readList(batch.number(), batch.key), readList(batch.number(), batch.key)
  local patches = readList(batch.number(), readPatch)
  message[#message + 1] = subjects
  if doomed[1] then
    redis.call('UNLINK', unpack(doomed))
  end

  -- After a clear in this batch there is none, whatever shapes were read before it.
  local isFiltered = filters[1] and redis.call('EXISTS', unpack(filters)) > 0
  local isOnlyHold, ids = {}, 0
  for subject in string.gmatch(subjects, '%Z+') do
    local kind = string.sub(subject, 1, 1)
    isOnlyHold[subject] = track(subject, step, token)
    if kind == 't' then
      track(tags.ANY, step, token)
      tags.invalidate(home, subject)
    elseif kind == 'i' and isFiltered then
      ids = ids + 1
      local place, id = string.byte(filterPlaces, ids), string.sub(subject, 2)
      bloom.add(filters[place], id)
      bloom.add(filters[place + 1], id)
    elseif kind == 'i' and step == 'now' then
      -- The rest are ids too, and need nothing more.
      break
    end
  end
  for _, each in ipairs(patches) do
    patch(each.key, each.fields, entry.UNKNOWN .. token, isOnlyHold[each.subject])
  end
  return epoch.history()
end, function()
  -- An ACL may deny the channel. Local tiers then rely on their ttl.
  redis.pcall('PUBLISH', channel, table.concat(message, '\0'))
  if hasHeld then
    holds.sweep(home)
  end
end)
