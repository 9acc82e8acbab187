-- Decides what a reader does after a miss, and grants the one lease to load an id.
-- A lease is '<generation><tag number> <time> <token>'. The time keeps a claim that arrives twice from
-- bringing a revoked lease back.
--
-- ARGV: version, layout, 'tagged' or '', 'filtered' or '', lease ms, ms to keep the home's keys; if filtered, the lanes
-- KEYS: the home's. Lane KEYS, if filtered: filter
-- Entry KEYS: entry, lease. ARGV: id, token, 'overwrite' or ''
-- Replies, where `stale` is an entry past its ttl, if there is one:
--   { 'hit', entry }
--   { 'granted', stale, lease }
--   { 'leased', stale, lease }  another reader loads; the lease is nil if that load may be out of date
--   { 'blocked' }               a transaction that changed the id is committing
--   { 'absent' }                the Bloom filter does not hold the id
--   { 'again' }                 this batch has read enough
local batch = require('redis.batch')
local bloom = require('cache.bloom')
local clock = require('redis.clock')
local entry = require('cache.entry')
local generation = require('cache.generation')
local holds = require('cache.holds')
local lanes = require('cache.lanes')
local tags = require('cache.tags')

local version, isHash = batch.arg(), batch.arg() == 'hash'
local isTagged, isFiltered = batch.arg() == 'tagged', batch.arg() == 'filtered'
local leaseMs, keepMs = batch.arg(), batch.arg()
local home, nextFilter = lanes.home(), isFiltered and lanes.filterReader()
local read = isHash and entry.readHash or entry.readString
local now = ' ' .. batch.digits(clock.micros()) .. ' '

local function open()
  local number = not isTagged and 0 or tags.latest(home)
  if not number then
    tags.start(home)
  end
  if not number or not generation.of(home) then
    generation.start(home)
  end
  redis.call('PEXPIRE', home.generationKey, keepMs)
  if isTagged then
    redis.call('PEXPIRE', home.tagsKey, keepMs)
  end
  home.leaseHead = home.generation .. batch.digits(number or 0)
  home.hasHolds = redis.call('EXISTS', home.holdsKey) == 1
end

-- A load's tags are not known until it ends, so a change to any tag puts it in doubt.
local function mayJoin(lease)
  return string.match(lease, '^%S+') == home.leaseHead and not (home.hasHolds and holds.any(home, tags.ANY))
end

return batch.each(function()
  local filterKey, entryKey, leaseKey = isFiltered and nextFilter(), batch.key(), batch.key()
  local id, token, overwrite = batch.arg(), batch.arg(), batch.arg() == 'overwrite'
  if entry.overBudget() then
    return { 'again' }
  end
  if not home.leaseHead then
    open()
  end

  local state, text
  if not overwrite then
    state, text = read(home, version, entryKey)
  end
  if state == 'fresh' then
    return { 'hit', text }
  end
  if home.hasHolds and holds.any(home, 'i' .. id, holds.ALL) then
    return { 'blocked' }
  end
  if isFiltered and not bloom.mayHold(filterKey, id) then
    return { 'absent' }
  end

  local stale = state == 'stale' and text
  local mine = home.leaseHead .. now .. token
  local lease = redis.call('SET', leaseKey, mine, 'NX', 'GET', 'PX', leaseMs)
  if not lease then
    return { 'granted', stale, mine }
  end
  if string.sub(lease, 1, generation.LENGTH) == home.generation and string.match(lease, '%S+$') ~= token then
    return { 'leased', stale, mayJoin(lease) and lease }
  end
  redis.call('SET', leaseKey, mine, 'PX', leaseMs)
  return { 'granted', stale, mine }
end)
