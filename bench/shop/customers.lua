-- A wrk script: customers take turns to order one unit, each time with a new request id.
-- Arguments: milliseconds, how many customers there are, how many orders they have sent before, the SKU.
-- Prints: a line of JSON with the time taken, the latencies, and how often each answer came.
-- wrk alone would hang up on the requests in flight, and their orders could not be told from phantom ones.
local ffi = require('ffi')
ffi.cdef([[
  typedef struct { long seconds; long nanos; } moment;
  int clock_gettime(int clock, moment *now);
  int getpid(void);
  int kill(int pid, int signal);
]])

local REALTIME, SIGINT, NEVER = 0, 2, 3600000
local moment = ffi.new('moment')
local millis, customers, serial, sku, began, worker
local in_flight = 0

local function now()
  ffi.C.clock_gettime(REALTIME, moment)
  return tonumber(moment.seconds) * 1e3 + tonumber(moment.nanos) / 1e6
end

function setup(thread)
  worker = thread
end

function init(args)
  millis, customers, serial, sku = tonumber(args[1]), tonumber(args[2]), tonumber(args[3]), args[4]
  math.randomseed(now())
  answers = {}
end

function delay()
  began = began or now()
  if now() - began < millis then
    in_flight = in_flight + 1
    return 0
  end
  if in_flight == 0 and not elapsed then
    elapsed = now() - began
    ffi.C.kill(ffi.C.getpid(), SIGINT)
  end
  return NEVER
end

function request()
  serial = serial + 1
  local id = ('%08x-0000-4000-8000-%012x'):format(math.random(0x7fffffff), serial)
  local headers = { ['content-type'] = 'application/json', ['x-user-id'] = serial % customers + 1 }
  return wrk.format('POST', nil, headers, ('{"requestId":"%s","sku":"%s","quantity":1}'):format(id, sku))
end

function response(status, _, body)
  local code = status >= 400 and body:match('"code":"([%u_]+)"')
  local answer = code and status .. ' ' .. code or tostring(status)
  answers[answer] = (answers[answer] or 0) + 1
  in_flight = in_flight - 1
end

function done(_, latency)
  local counts = {}
  for answer, count in pairs(worker:get('answers')) do
    counts[#counts + 1] = ('"%s":%d'):format(answer, count)
  end
  print(
    ('{"millis":%s,"p50":%f,"p99":%f,"answers":{%s}}'):format(
      worker:get('elapsed') or 'null',
      latency:percentile(50) / 1e3,
      latency:percentile(99) / 1e3,
      table.concat(counts, ',')
    )
  )
end
