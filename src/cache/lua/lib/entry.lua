-- The stored form of an entry: the home's generation, the definition's version (8 characters), its terms, a line
-- break, and the value as codec.ts writes it. The terms are empty, or '<fresh until> <tag number> <JSON tags>'.
--
-- A large entry is a hash with that text in the field '', so that MGET, which has no budget, passes over it.
-- In the hash layout the text is cut off where the object's fields would begin. Each other field holds
-- JSON, or starts with entry.UNKNOWN once a patch has put its value in doubt.
local clock = require('redis.clock')
local generation = require('cache.generation')
local tags = require('cache.tags')

local STAMP_LENGTH = generation.LENGTH + 8
-- Keeps a batch of large values from blocking Redis.
local BUDGET_BYTES = 1000000

local entry = { UNKNOWN = '?', LARGE_BYTES = 16384, PLAIN_HEAD_LENGTH = STAMP_LENGTH + 1 }
local bytesRead = 0

function entry.overBudget()
  return bytesRead > BUDGET_BYTES
end

local sub = string.sub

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

local function fieldsOf(key, names)
  local values = {}
  if names then
    values = redis.pcall('HMGET', key, '', unpack(names))
    return table.remove(values, 1), names, values
  end
  local flat, head = redis.pcall('HGETALL', key), nil
  names = {}
  for index = 1, #flat, 2 do
    if flat[index] == '' then
      head = flat[index + 1]
    else
      names[#names + 1], values[#values + 1] = flat[index], flat[index + 1]
    end
  end
  return head, names, values
end

-- Without `wanted`, it reads every field.
function entry.readHash(home, version, key, wanted)
  if entry.overBudget() then
    return nil
  end
  local head, names, values = fieldsOf(key, wanted)
  local state = entry.judge(home, version, head)
  if not state or string.sub(head, -1) ~= '{' then
    return state, head
  end
  local members = {}
  for index, value in ipairs(values) do
    if value then
      if string.sub(value, 1, 1) == entry.UNKNOWN then
        return nil
      end
      bytesRead = bytesRead + #value + 200
      members[#members + 1] = cjson.encode(names[index]) .. ':' .. value
    end
  end
  return state, head .. table.concat(members, ',') .. '}]'
end

return entry
