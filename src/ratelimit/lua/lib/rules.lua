-- Reads the rules that bucket.ts writes: [algorithm, limit, window ms, cost, block ms]. The window and the cost
-- come as text, which Redis takes faster than a Lua number.
--
-- Every algorithm has these functions, of a key and a rule:
--   look    the calls remaining, the ms until all are back, and the ms until `cost` fits, which is 0 if it does
--   take    charges `cost`, from 1 to `limit`, and gives the first two of those; or nothing, if it does not fit
--   mark    just after `take`, a number that tells which window was charged
--   refund  undoes the `take` with that mark, as far as time has not undone it
local ALGORITHMS = {
  ['fixed-window'] = require('ratelimit.fixed-window'),
  ['sliding-window'] = require('ratelimit.sliding-window'),
  ['token-bucket'] = require('ratelimit.token-bucket'),
}

local rules = {}

-- `text` is one rule, or several with commas between.
function rules.parse(text)
  local list = cjson.decode('[' .. text .. ']')
  for at, fields in ipairs(list) do
    list[at] = {
      algorithm = ALGORITHMS[fields[1]],
      limit = fields[2],
      window = fields[3] + 0,
      cost = fields[4] + 0,
      block = fields[5],
      windowText = fields[3],
      costText = fields[4],
    }
  end
  return list
end

return rules
