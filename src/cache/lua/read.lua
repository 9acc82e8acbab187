-- Reads fresh entries. It is the whole of a hit; anything else goes on to claim.lua.
--
-- ARGV: version, layout ('string' | 'hash'), 'tagged' or '', the lanes
-- Lane KEYS: generation; tags, if tagged
-- Entry KEYS: entry. ARGV, for a hash: the JSON names of the wanted fields, or '' for all
-- Replies: the entry's text, or nil
local batch = require('redis.batch')
local entry = require('cache.entry')
local lanes = require('cache.lanes')

local version, isHash, isTagged = batch.arg(), batch.arg() == 'hash', batch.arg() == 'tagged'
local nextLane = lanes.reader({ 'generationKey', isTagged and 'tagsKey' or nil })
local read = isHash and entry.readHash or entry.readString

return batch.each(function()
  local lane, key, wanted = nextLane(), batch.key(), isHash and batch.arg() or ''
  if entry.overBudget() then
    return false
  end
  local state, text = read(lane, version, key, wanted ~= '' and cjson.decode(wanted))
  return state == 'fresh' and text
end)
