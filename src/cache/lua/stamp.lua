-- Replies with how a fresh entry with no terms starts, or nil if there can be none. The entries come by MGET.
--
-- KEYS: the home's. ARGV: version
local batch = require('redis.batch')
local generation = require('cache.generation')
local lanes = require('cache.lanes')

local home, version = lanes.home(), batch.arg()
return { generation.of(home) and home.generation .. version .. '\n' }
