-- Reads the rules that bucket.ts writes: [algorithm, limit, window ms, cost, block ms].
--
-- Every algorithm has these functions, of a key and a rule:
--   look    the calls remaining, the ms until all are back, and the ms until `cost` fits, which is 0 if it does
--   take    charges `cost`, from 1 to `limit`, if it fits, and answers as `look`
--   mark    just after `take`, a number that tells which window was charged
--   refund  undoes the `take` with that mark, as far as time has not undone it
local batch = require('redis.batch')

local ALGORITHMS = {
  ['fixed-window'] = require('ratelimit.fixed-window'),
  ['sliding-window'] = require('ratelimit.sliding-window'),
  ['token-bucket'] = require('ratelimit.token-bucket'),
}

local rules = {}

function rules.from(fields)
  return {
    algorithm = ALGORITHMS[fields[1]],
    limit = fields[2],
    window = fields[3],
    cost = fields[4],
    block = fields[5],
    windowText = batch.digits(fields[3]),
    costText = batch.digits(fields[4]),
  }
end

return rules
