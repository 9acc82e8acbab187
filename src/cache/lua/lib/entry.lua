-- The stored form of an entry: the home's generation, the definition's version (8 characters), its terms, a line
-- break, and the value as codec.ts writes it. The terms are empty, or '<fresh until> <tag number> <JSON tags>'.
--
-- Where hits are read through Lua, a large entry is a hash with that text in the field '', so that the script's
-- MGET, which has no budget, passes over it.
-- In the hash layout the text is cut off where the object's fields would begin. Each other field holds
-- its part of the rest, `"name":value`, or starts with entry.UNKNOWN once a patch has put its value in doubt.
local clock = require('redis.clock')
local generation = require('cache.generation')
local tags = require('cache.tags')

local QUOTE = 34
local STAMP_LENGTH = generation.LENGTH + 8
-- Keeps a batch of large values from blocking Redis.
local BUDGET_BYTES = 1000000

local entry = { UNKNOWN = '?', LARGE_BYTES = 16384, PLAIN_HEAD_LENGTH = STAMP_LENGTH + 1 }
local bytesRead = 0

function entry.overBudget()
  return bytesRead > BUDGET_BYTES
end

local byte, sub = string.byte, string.sub

-- How a valid entry with no terms starts. False when there can be none.
function entry.plainHead(home, version)
  home.plainHead = home.plainHead or generation.of(home) and home.generation .. version .. '\n'
  return home.plainHead
end

-- Returns 'fresh', 'stale' or nil.
function entry.judge(home, version, text)
  if not text then
    return nil
  end
  bytesRead = bytesRead + #text
  local plainHead = entry.plainHead(home, version)
  if sub(text, 1, STAMP_LENGTH + 1) == plainHead then
    return 'fresh'
  end
  if sub(text, 1, STAMP_LENGTH) .. '\n' ~= plainHead then
    return nil
  end
  local freshUntil, number, names = string.match(text, '^(%d+) (%d+) ([^\n]+)\n', STAMP_LENGTH + 1)
  if not freshUntil or not tags.untouchedSince(home, number + 0, cjson.decode(names)) then
    return nil
  end
  return freshUntil + 0 > clock.millis() and 'fresh' or 'stale'
end

function entry.readLarge(key)
  local text = not entry.overBudget() and redis.pcall('HGET', key, '')
  return type(text) == 'string' and text
end

-- The readers return 'fresh' or 'stale' and the entry's text, or nil. A key of another type is no entry.
function entry.readString(home, version, key)
  local text = redis.pcall('GET', key)
  if type(text) == 'table' then
    text = entry.readLarge(key)
  end
  return entry.judge(home, version, text), text
end

-- Takes the head out of a hash's values, and the gaps of missing fields. Nil if a field is in doubt.
local function split(values)
  local head, kept = nil, 0
  for index = 1, #values do
    local value = values[index]
    local first = value and byte(value)
    if first == QUOTE then
      kept = kept + 1
      values[kept] = value
    elseif first == byte(entry.UNKNOWN) then
      return nil
    else
      head = value or head
    end
  end
  bytesRead = bytesRead + 200 * kept
  return head, table.concat(values, ',', 1, kept)
end

-- Without `wanted`, it reads every field.
function entry.readHash(home, version, key, wanted)
  if entry.overBudget() then
    return nil
  end
  local head, members =
    split(wanted and redis.pcall('HMGET', key, '', unpack(wanted)) or redis.pcall('HVALS', key))
  local state = entry.judge(home, version, head)
  if not state or sub(head, -1) ~= '{' then
    return state, head
  end
  bytesRead = bytesRead + #members
  return state, head .. members .. '}]'
end

return entry
