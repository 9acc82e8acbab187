-- For each entry. KEYS: a key that holds an epoch. Replies: 'held', or 'lost' after making a new one.
local batch = require('redis.batch')
local epoch = require('redis.epoch')

return batch.each(function()
  local key = batch.key()
  if epoch.holds(redis.call('GET', key)) then
    return 'held'
  end
  redis.call('SET', key, epoch.new())
  return 'lost'
end)
