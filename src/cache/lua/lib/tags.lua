-- A home's log of invalidated tags: a sorted set that scores each tag with the number of its last invalidation.
-- An entry records the latest number as of its lease, and is void once one of its tags has a higher one.
local MAX_LOGGED = 10000
-- Stands in for the tags that were trimmed from the log. Real tags start with 't'.
local TRIMMED = 'floor'

-- Every invalidation of a tag counts against ANY too, so its score is the latest number.
local tags = { ANY = 'any' }

-- Nil when the log is missing.
function tags.latest(home)
  return tonumber(redis.call('ZSCORE', home.tagsKey, tags.ANY))
end

-- The caller starts a new generation too, because what a lost log held is unknown.
function tags.start(home)
  redis.call('ZADD', home.tagsKey, 0, tags.ANY)
end

function tags.invalidate(home, tag)
  if not tags.latest(home) then
    return
  end
  redis.call('ZADD', home.tagsKey, redis.call('ZINCRBY', home.tagsKey, 1, tags.ANY), tag)
  if redis.call('ZCARD', home.tagsKey) > MAX_LOGGED then
    redis.call('ZREM', home.tagsKey, TRIMMED)
    redis.call('ZADD', home.tagsKey, redis.call('ZPOPMIN', home.tagsKey)[2], TRIMMED)
  end
end

function tags.untouchedSince(home, number, names)
  if #names == 0 then
    return true
  end
  local scores = redis.call('ZMSCORE', home.tagsKey, tags.ANY, TRIMMED, unpack(names))
  for index = 2, #scores do
    if scores[index] and scores[index] + 0 > number then
      return false
    end
  end
  return scores[1] ~= false
end

return tags
