-- Reads one page of a sealed generation.
--
-- For each entry. KEYS: the sealed generation. ARGV: its label, the cursor.
-- Replies: { 'page', history, next cursor, { field, value, ... } }; { 'gone' } when another flusher has finished it.
local batch = require('redis.batch')
local epoch = require('redis.epoch')
local generation = require('counter.generation')

local PAGE_SIZE = 500

return batch.each(function()
  local sealed, label, cursor = batch.key(), batch.arg(), batch.arg()
  if generation.label(sealed) ~= label then
    return { 'gone' }
  end
  local page = redis.call('HSCAN', sealed, cursor, 'COUNT', PAGE_SIZE)
  return { 'page', epoch.history(), page[1], page[2] }
end)
