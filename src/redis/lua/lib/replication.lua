local replication = { ID_LENGTH = 16 }
local id

-- The start of `master_replid`, which changes with every restart and failover. False where an ACL denies INFO.
function replication.id()
  if id == nil then
    local info = redis.pcall('INFO', 'replication')
    local _, last = string.find(type(info) == 'string' and info or '', 'master_replid:', 1, true)
    id = last and string.sub(info, last + 1, last + replication.ID_LENGTH) or false
  end
  return id
end

return replication
