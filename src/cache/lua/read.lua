-- Reads fresh entries. It is the whole of a hit; anything else goes on to claim.lua.
--
-- ARGV: version, layout ('string' | 'hash'), 'tagged' or '', the lanes
-- Lane KEYS: generation; tags, if tagged
-- Entry KEYS: entry. ARGV, for a hash: the JSON names of the wanted fields, or '' for all
-- Replies: the entry's text, or nil
local batch = require('redis.batch')
local entry = require('cache.entry')
local generation = require('cache.generation')
local lanes = require('cache.lanes')

local version, isHash, isTagged = batch.arg(), batch.arg() == 'hash', batch.arg() == 'tagged'
local nextLane, count, allLanes = lanes.reader({ 'generationKey', isTagged and 'tagsKey' or nil })

-- One MGET fetches the batch's small entries, and then its generations.
local laneAt, keys = {}, {}
for index = 1, count do
  laneAt[index] = nextLane()
  keys[index] = batch.key()
end
for index, lane in ipairs(allLanes) do
  keys[count + index] = lane.generationKey
end
local texts = redis.call('MGET', unpack(keys))
for index, lane in ipairs(allLanes) do
  generation.accept(lane, texts[count + index])
end

local at = 0
return batch.each(function()
  at = at + 1
  local state, text
  if isHash then
    local wanted = batch.arg()
    state, text = entry.readHash(laneAt[at], version, keys[at], wanted ~= '' and cjson.decode(wanted))
  else
    text = texts[at] or entry.readLarge(keys[at])
    state = entry.judge(laneAt[at], version, text)
  end
  return state == 'fresh' and text
end)
