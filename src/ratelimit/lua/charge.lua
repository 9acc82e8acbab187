-- Charges the limits of each call, all or nothing.
--
-- An entry is all the calls of a batch that have the same rules.
-- KEYS, for each limit of each call: its state; its block, if the rule has one
-- ARGV: the mode; then for each entry: its rules as JSON, and the number of its calls
--   'look' charges nothing; 'take' charges; 'hold' charges, and gives the marks that a refund needs
-- Outcome, for each call: for each limit { remaining, reset ms, wait ms, mark }. Any wait above 0 refuses it.
--   The usual call, one limit that is taken, gets the one integer `remaining * (window + 1) + reset ms`,
--   since a list would cost Redis as much as the charge.
local batch = require('redis.batch')
local rules = require('ratelimit.rules')

local LARGEST_PACKED = 2 ^ 52

local mode = batch.arg()

local function look(rule, key, blockKey)
  local remaining, reset, wait = rule.algorithm.look(key, rule)
  if rule.cost > rule.limit then
    wait = rule.window
  end
  local blocked = blockKey and redis.call('PTTL', blockKey) or 0
  if blockKey and blocked <= 0 and wait > 0 and mode ~= 'look' then
    redis.call('SET', blockKey, 1, 'PX', batch.digits(rule.block))
    blocked = rule.block
  end
  if blocked > 0 then
    return { 0, math.max(reset, blocked), math.max(wait, blocked) }
  end
  return { remaining, reset, wait }
end

local function isUsual(list)
  local rule = list[1]
  return #list == 1
    and mode == 'take'
    and rule.cost > 0
    and rule.cost <= rule.limit
    and (rule.limit + 1) * (rule.window + 1) < LARGEST_PACKED
end

-- With one limit there is nothing to undo, so it is taken without a look first.
local function chargeUsual(list)
  local rule = list[1]
  local key, blockKey = batch.key(), rule.block > 0 and batch.key()
  if not blockKey or redis.call('PTTL', blockKey) <= 0 then
    local remaining, reset = rule.algorithm.take(key, rule)
    if remaining then
      return remaining * (rule.window + 1) + reset
    end
  end
  return { look(rule, key, blockKey) }
end

local function chargeAll(list)
  local keys, blockKeys, outcomes, refused = {}, {}, {}, false
  for at, rule in ipairs(list) do
    keys[at] = batch.key()
    blockKeys[at] = rule.block > 0 and batch.key()
  end
  for at, rule in ipairs(list) do
    outcomes[at] = look(rule, keys[at], blockKeys[at])
    refused = refused or outcomes[at][3] > 0
  end
  if refused or mode == 'look' then
    return outcomes
  end
  for at, rule in ipairs(list) do
    if rule.cost > 0 then
      local remaining, reset = rule.algorithm.take(keys[at], rule)
      outcomes[at] = { remaining, reset, 0, mode == 'hold' and rule.algorithm.mark(keys[at], rule) or nil }
    end
  end
  return outcomes
end

return batch.each(function()
  local list, calls = rules.parse(batch.arg()), batch.number()
  return batch.collect(calls, isUsual(list) and chargeUsual or chargeAll, list)
end)
