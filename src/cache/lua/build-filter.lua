-- The steps of building one lane's Bloom filter. The builder fills a bitmap in its own memory, while ids that
-- are added meanwhile collect in the next filter. 'finish' joins the two.
--
-- Entry KEYS: filter, next filter, upload, builder, the home's holds
-- Entry ARGV: step, the build's header without the history, ms, offset, bytes
--   'inspect'  'due' if the filter is in doubt or has under `ms` to live, else 'done'
--   'lock'     takes or keeps the right to build, for `ms`
--   'begin'    makes the next filter
--   'held'     replies with the home's held subjects, whose rows a scan may not see yet
--   'renew'    keeps the next filter for `ms`
--   'upload'   writes `bytes` at `offset`
--   'finish'   replaces the filter with one of `offset` bytes that lives for `ms`
-- Other replies: 'done' | 'lost'
local batch = require('redis.batch')
local bloom = require('cache.bloom')
local epoch = require('redis.epoch')
local holds = require('cache.holds')

local function begin(lane, header, ms)
  if holds.any(lane, holds.ALL) then
    return 'lost'
  end
  redis.call('UNLINK', lane.uploadKey)
  redis.call('SET', lane.nextFilterKey, header, 'PX', ms)
  return 'done'
end

return batch.each(function()
  local lane = { filterKey = batch.key(), nextFilterKey = batch.key(), uploadKey = batch.key() }
  lane.builderKey, lane.holdsKey = batch.key(), batch.key()
  local step, header = batch.arg(), epoch.history() .. batch.arg()
  local ms, offset, bytes = batch.number(), batch.number(), batch.arg()

  if step == 'inspect' then
    local isSound = epoch.holds(bloom.header(lane.filterKey)) and redis.call('PTTL', lane.filterKey) > ms
    return isSound and 'done' or 'due'
  elseif step == 'held' then
    return redis.call('HKEYS', lane.holdsKey)
  elseif step == 'lock' then
    local builder = redis.call('GET', lane.builderKey)
    if epoch.holds(builder) and builder ~= header then
      return 'lost'
    end
    redis.call('SET', lane.builderKey, header, 'PX', ms)
    return 'done'
  end

  local isBegun = bloom.header(lane.nextFilterKey) == header
  if step == 'begin' then
    -- A copy of this step that arrives late must not wipe what has collected since.
    return isBegun and 'lost' or begin(lane, header, ms)
  end
  if not isBegun or step ~= 'renew' and redis.call('STRLEN', lane.uploadKey) < offset then
    return 'lost'
  end
  if step == 'finish' then
    redis.call('BITOP', 'OR', lane.filterKey, lane.nextFilterKey, lane.uploadKey)
    redis.call('PEXPIRE', lane.filterKey, ms)
    redis.call('UNLINK', lane.nextFilterKey, lane.uploadKey)
    return 'done'
  end
  if step == 'upload' then
    redis.call('SETRANGE', lane.uploadKey, offset, bytes)
  end
  redis.call('PEXPIRE', lane.nextFilterKey, ms)
  redis.call('PEXPIRE', lane.uploadKey, ms)
  return 'done'
end)
