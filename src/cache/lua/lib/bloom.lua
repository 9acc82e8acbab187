-- A lane's Bloom filter: a header, then the bits. The header is the server's history (16 characters), the
-- build's name (12), the number of bits (10 digits) and of probes (2). Only a finished build creates the filter's
-- key, so a header marks it complete. bloom-bitmap.ts computes the same positions.
local epoch = require('redis.epoch')

-- As text, which Redis takes faster than a Lua number.
local HEADER_END = '39'
local HEADER_BITS = (HEADER_END + 1) * 8

local bloom = {}

function bloom.header(key)
  return redis.call('GETRANGE', key, '0', HEADER_END)
end

-- False for a filter that is missing or in doubt.
local function shapeOf(lane, key)
  if lane[key] == nil then
    local header = bloom.header(key)
    lane[key] = epoch.holds(header)
      and { bits = string.sub(header, 29, 38) + 0, probes = string.sub(header, 39) + 0 }
  end
  return lane[key]
end

local function positions(shape, id)
  local digest, found = redis.sha1hex(id), {}
  local start, step = tonumber(string.sub(digest, 1, 8), 16), tonumber(string.sub(digest, 9, 16), 16)
  for probe = 0, shape.probes - 1 do
    found[probe + 1] = HEADER_BITS + (start + probe * step + probe * probe) % shape.bits
  end
  return found
end

function bloom.mayHold(lane, id)
  local shape = shapeOf(lane, lane.filterKey)
  for _, position in ipairs(shape and positions(shape, id) or {}) do
    if redis.call('GETBIT', lane.filterKey, position) == 0 then
      return false
    end
  end
  return true
end

local function addTo(lane, key, id)
  local shape = shapeOf(lane, key)
  if shape then
    for _, position in ipairs(positions(shape, id)) do
      redis.call('SETBIT', key, position, '1')
    end
  end
end

-- Adds to the filter and to the one being built. It creates neither.
function bloom.add(lane, id)
  addTo(lane, lane.filterKey, id)
  addTo(lane, lane.nextFilterKey, id)
end

function bloom.discard(lane)
  redis.call('UNLINK', lane.filterKey, lane.nextFilterKey)
  lane[lane.filterKey], lane[lane.nextFilterKey] = false, false
end

return bloom
