-- Tells whether Redis may have forgotten writes. State that must not go back keeps an epoch inside its own
-- key, so that a flush or an eviction takes both. A restart or a failover keeps the key but changes the
-- server's history, and then the epoch no longer holds.
local batch = require('redis.batch')
local clock = require('redis.clock')
local replication = require('redis.replication')

local HISTORY_LENGTH = replication.ID_LENGTH
local MAX_SESSIONS = 1000

local epoch = {}
local history
local minted = 0

-- Text that no script call has made before.
function epoch.token()
  minted = minted + 1
  return string.format('%s.%.0f.%d', batch.session, clock.micros(), minted)
end

-- Without INFO, a connection that the lane has not seen before starts a new history.
local function historyBySession()
  if redis.call('HEXISTS', batch.anchor, batch.session) == 0 then
    if redis.call('HLEN', batch.anchor) > MAX_SESSIONS then
      redis.call('DEL', batch.anchor)
    end
    local fresh = string.sub(redis.sha1hex(epoch.token()), 1, HISTORY_LENGTH)
    redis.call('HSET', batch.anchor, batch.session, 1, 'history', fresh)
  end
  return redis.call('HGET', batch.anchor, 'history')
end

-- 16 characters that change whenever writes may have been lost. They also change harmlessly, so a change
-- means "ask the store", never "discard the data".
function epoch.history()
  history = history or replication.id() or historyBySession()
  return history
end

function epoch.new()
  return epoch.history() .. epoch.token()
end

-- Whether a stored epoch, which may be missing, was made in the server's present history.
function epoch.holds(stored)
  return stored and string.sub(stored, 1, HISTORY_LENGTH) == epoch.history() or false
end

return epoch
