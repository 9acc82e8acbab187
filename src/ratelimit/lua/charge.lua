-- Charges the limits of each call, all or nothing.
--
-- KEYS, for each limit of an entry: its state; its block, if the rule has one
-- ARGV, for each entry: JSON [mode, rule, ...], or '' for the same as the entry before
--   'look' charges nothing; 'take' charges; 'hold' charges, and gives the marks that a refund needs
-- Outcome: for each limit { remaining, reset ms, wait ms, mark }; the call is refused if any wait is above 0.
--   The usual call, one limit that is taken, gets the one integer `remaining * (window + 1) + reset ms`,
--   since a list would cost Redis as much as the charge.
local batch = require('redis.batch')
local rules = require('ratelimit.rules')

local LARGEST_PACKED = 2 ^ 52

local function parse(text)
  local fields = cjson.decode(text)
  local plan = { mode = fields[1] }
  for at = 2, #fields do
    plan[at - 1] = rules.from(fields[at])
  end
  local rule = plan[1]
  if #plan == 1 and plan.mode == 'take' and rule.block == 0 and rule.cost > 0 and rule.cost <= rule.limit then
    plan.only = (rule.limit + 1) * (rule.window + 1) < LARGEST_PACKED and rule
  end
  return plan
end

local function takeOnly(rule)
  local remaining, reset, wait = rule.algorithm.take(batch.key(), rule)
  if wait > 0 then
    return { { remaining, reset, wait } }
  end
  return remaining * (rule.window + 1) + reset
end

local function look(rule, key, blockKey, mode)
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

local function chargeAll(plan)
  local keys, blockKeys, outcomes, refused = {}, {}, {}, false
  for at, rule in ipairs(plan) do
    keys[at] = batch.key()
    blockKeys[at] = rule.block > 0 and batch.key()
  end
  for at, rule in ipairs(plan) do
    outcomes[at] = look(rule, keys[at], blockKeys[at], plan.mode)
    refused = refused or outcomes[at][3] > 0
  end
  if refused or plan.mode == 'look' then
    return outcomes
  end
  for at, rule in ipairs(plan) do
    if rule.cost > 0 then
      outcomes[at] = { rule.algorithm.take(keys[at], rule) }
      outcomes[at][4] = plan.mode == 'hold' and rule.algorithm.mark(keys[at], rule) or nil
    end
  end
  return outcomes
end

local plans, plan = {}, nil

return batch.each(function()
  local text = batch.arg()
  if text ~= '' then
    plan = plans[text] or parse(text)
    plans[text] = plan
  end
  if plan.only then
    return takeOnly(plan.only)
  end
  return chargeAll(plan)
end)
