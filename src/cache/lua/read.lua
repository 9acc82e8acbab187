-- Reads fresh entries. It is the whole of a hit; anything else goes on to claim.lua. Unlike other scripts it
-- answers for the batch as a whole, because a reply for each entry costs both sides more than the reading.
--
-- KEYS: the home's, then each entry
-- ARGV: version, layout ('string' | 'hash'); for a hash, each entry's wanted fields as JSON, or '' for all
-- Reply: { { number of entries, their texts joined by NUL, each large text } }. Among the joined texts, '' stands
--   for a miss and '+' for the next large text.
local batch = require('redis.batch')
local entry = require('cache.entry')
local lanes = require('cache.lanes')

local home = lanes.home()
local version, isHash = batch.arg(), batch.arg() == 'hash'
local keys = { batch.keysAhead() }
local count = #keys
local texts = isHash and {} or redis.call('MGET', unpack(keys))

local function readFresh(index, wanted)
  local key, text = keys[index], texts[index]
  local state
  if isHash then
    state, text = entry.readHash(home, version, key, wanted ~= '' and cjson.decode(wanted))
  else
    text = text or entry.readLarge(key)
    state = entry.judge(home, version, text)
  end
  return state == 'fresh' and text
end

local reply, sub = { count, '' }, string.sub
local plainHead, headLength = entry.plainHead(home, version), entry.PLAIN_HEAD_LENGTH
for index = 1, count do
  local text = texts[index]
  if not text or sub(text, 1, headLength) ~= plainHead then
    -- What cannot be read here is a miss, and the claim reports it.
    local ok, fresh = pcall(readFresh, index, isHash and batch.arg())
    text = ok and fresh or ''
    if #text > entry.LARGE_BYTES then
      reply[#reply + 1], text = text, '+'
    end
    texts[index] = text
  end
end
reply[2] = table.concat(texts, '\0')
return { reply }
