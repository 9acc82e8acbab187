-- A lane's Bloom filter: a header, then the bits. The header is the server's history (16 characters), the
-- build's name (12), the number of bits (10 digits) and of probes (2). Only a finished build creates the filter's
-- key, so a header marks it complete. bloom-bitmap.ts computes the same positions.
local epoch = require('redis.epoch')

-- As text, which Redis takes faster than a Lua number.
local HEADER_END = '39'
local HEADER_BITS = (HEADER_END + 1) * 8

local bloom = {}
local shapes = {}

function bloom.header(key)
  return redis.call('GETRANGE', key, '0', HEADER_END)
end

-- False for a filter that is missing or in doubt. It is read once in a script call.
local function shapeOf(key)
  if shapes[key] == nil then
    local header = bloom.header(key)
    shapes[key] = epoch.holds(header)
      and { bits = string.sub(header, 29, 38) + 0, probes = string.sub(header, 39) + 0 }
  end
  return shapes[key]
end

local function positions(shape, id)
  local digest, found = redis.sha1hex(id), {}
  local start, step = tonumber(string.sub(digest, 1, 8), 16), tonumber(string.sub(digest, 9, 16), 16)
  for probe = 0, shape.probes - 1 do
    found[probe + 1] = HEADER_BITS + (start + probe * step + probe * probe) % shape.bits
  end
  return found
end

function bloom.mayHold(key, id)
  local shape = shapeOf(key)
  for _, position in ipairs(shape and positions(shape, id) or {}) do
    if redis.call('GETBIT', key, position) == 0 then
      return false
    end
  end
  return true
end

-- Skips a filter that is missing or in doubt.
function bloom.add(key, id)
  local shape = shapeOf(key)
  if shape then
    for _, position in ipairs(positions(shape, id)) do
      redis.call('SETBIT', key, position, '1')
    end
  end
end

return bloom
