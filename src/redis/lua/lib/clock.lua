-- Redis's clock, read once for the whole script.
local clock = {}
local micros

function clock.micros()
  if not micros then
    local time = redis.call('TIME')
    micros = time[1] * 1000000 + time[2]
  end
  return micros
end

function clock.millis()
  return math.floor(clock.micros() / 1000)
end

return clock
