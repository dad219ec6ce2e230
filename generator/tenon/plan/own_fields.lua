-- Fields that describe the struct that they are in: its size, and its version.
local conventions = require("tenon.plan.conventions")
local types = require("tenon.c.types")

local own_fields = {}

---What a field holds; nil if it is an ordinary one.
---@param struct Struct
---@param field Member
---@return string?
function own_fields.value(struct, field)
  if field.origin == struct.lineage.size_member then
    return ("sizeof(%s)"):format(types.struct_name(struct))
  end
  return field.origin == struct.lineage.version_member and tostring(struct.layout.version) or nil
end

---For a struct's own size, the least that covers its fields.
---@param struct Struct
---@param field Member
---@return integer?
function own_fields.least(struct, field)
  local least = nil
  for _, other in ipairs(field.origin == struct.lineage.size_member and struct.members or {}) do
    least = math.max(least or 0, other.offset and other.offset + other.size or 0)
  end
  return least
end

---@param older Struct
---@param newer Struct
---@return Member?
local function suspected_size(older, newer)
  local field, is_vague = conventions.own_size(older)
  if not field then
    field = conventions.own_size(newer)
    return field and not field.previous and field or nil
  end
  -- The size of a struct does not outgrow its type, as that of some data may.
  local has_grown = is_vague and (newer.by_name[field.name] or field).size ~= field.size
  return not has_grown and older.size ~= newer.size and field or nil
end

---A field that may describe its own struct cannot be copied until the spec says whether it does.
---@param diagnostics Diagnostics
---@param older Struct
---@param newer Struct
function own_fields.require_declarations(diagnostics, older, newer)
  local lineage = newer.lineage
  local function ask(field, what, word, otherwise)
    if field and lineage[word] == nil then
      local message = "'%s' may hold the %s of %s itself, which differs between the versions: add"
        .. ' %s = "%s" to the struct if it does, and %s = false if not'
      message = message .. (otherwise or "")
      diagnostics:error(field.at, message, field.name, what, lineage.name, word, field.name, word)
    end
  end
  ask(suspected_size(older, newer), "size", "size_member")
  local numbering = ". If it is not the spec's number, write false, and add to_newer and to_older"
  ask(conventions.own_version(newer), "version", "version_member", numbering)
  local header, field = conventions.size_in_header(older)
  if header and field and lineage.size_member == nil and older.size ~= newer.size then
    local message = "'%s' in '%s' may hold the size of %s itself, which differs between the versions:"
      .. " that needs adapters. If it does not, add size_member = false to the struct"
    diagnostics:error(header.at, message, field.name, header.name, lineage.name)
  end
end

return own_fields
