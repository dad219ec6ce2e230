-- Pointers to a family's own table: a slot's `self`, or a field that links one table to another.
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local tables = {}

---The version of the family's table that `type` points to, or nil.
---@param family Family
---@param type CType
---@return Struct?
function tables.target(family, type)
  local pointee = types.pointee(type)
  local struct = pointee and types.struct(pointee)
  return struct and struct.lineage == family.table and struct or nil
end

---The host holds a copy of the plugin's table, and C cannot pass on a variadic call to swap the two.
---@param family Family
---@param slot Member
---@param param Parameter
---@return string? problem
function tables.unforwardable(family, slot, param)
  local message = "%s is variadic, so the plugin would get a copy of its table as '%s', of any"
    .. " version. If it neither reads nor compares that pointer, declare it as void *"
  return slot.variadic
      and tables.target(family, param.type)
      and message:format(slot.name, param.name)
    or nil
end

---Whether any table says how much of it there is, so that it is usable at every version.
---@param family Family
---@return boolean
local function describes_itself(family)
  local lookup = family.lookup
  return lookup.append_only and (lookup.size_member or lookup.version_member) ~= nil
end

---A table that a ladder has becomes that ladder's table of the other version. Any other one can
---only pass as it is, or be refused.
---@param family Family
---@param from CType
---@param to CType
---@return Conversion?
function tables.conversion(family, from, to)
  local source, target = tables.target(family, from), tables.target(family, to)
  if not (source and target) or source.layout == target.layout then
    return nil
  end
  local passes = describes_itself(family)
    or family.lookup.append_only and target.version < source.version
  return { kind = "table", from = from, to = to, refusals = { unsupported = not passes or nil } }
end

---The fields of a version's table whose targets need ladders of their own.
---@param family Family
---@param version Version
---@return Member[]
function tables.links(family, version)
  local is_newest = version == family.versions[#family.versions]
  if describes_itself(family) or is_newest and family.lookup.append_only then
    return {}
  end
  return lists.map(version.members, function(member)
    return tables.target(family, member.type) == version.table and member or nil
  end)
end

return tables
