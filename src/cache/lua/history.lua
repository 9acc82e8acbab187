-- Replies to each entry with the server's history. It has no keys or arguments of its own.
local batch = require('redis.batch')
local epoch = require('redis.epoch')

return batch.each(epoch.history)
