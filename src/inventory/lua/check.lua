-- Judges postings and writes nothing. Calls that share an entry do not compete: all of them fit if one does.
--
-- ARGV: 'store' or 'redis', the inventory's durability; then see lib/posting.lua
-- KEYS and outcomes: see lib/posting.lua
local batch = require('redis.batch')
local runPostings = require('inventory.posting')

return runPostings({ areCopies = batch.arg() == 'store', isTrial = true })
