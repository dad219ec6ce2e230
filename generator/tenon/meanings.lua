-- What a value means beyond its C type: the enum that it is one of, the bits that it is made of.
-- Two versions can agree on a type and differ in these, and then a step has work to do.
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local meanings = {}

---@param constant Constant
---@param version integer
---@return boolean
local function exists_in(constant, version)
  return constant.since <= version and version < (constant.removed_in or math.huge)
end

---The constants that a version has.
---@param constants Constant[]
---@param version integer
---@return Constant[]
function meanings.in_version(constants, version)
  return lists.map(constants, function(constant)
    return exists_in(constant, version) and constant or nil
  end)
end

---@param constants Constant[]
---@return table<integer, Constant> by_value the first name of each
function meanings.by_value(constants)
  local index = {}
  for _, constant in ipairs(constants) do
    index[constant.value] = index[constant.value] or constant
  end
  return index
end

---The enum that a number is a value of, by its type or by `values`.
---@param type CType
---@return Enum?
function meanings.enum_of(type)
  local entity = types.strip(type).entity
  return type.values or entity and entity.kind == "enum" and entity or nil
end

---The enum, if the spec keeps each version from the values of it that only others have.
---@param type CType
---@return Enum?
function meanings.guarded_enum(type)
  local enum = not type.mask and meanings.enum_of(type)
  return enum and enum.missing and enum.scope == type.scope and enum or nil
end

---The values of an enum that two versions both have, each once.
---@param enum Enum
---@param one integer
---@param other integer
---@return Constant[] common
---@return boolean is_all whether neither has any more
function meanings.common_values(enum, one, other)
  local ours = meanings.by_value(meanings.in_version(enum.enumerators, one))
  local theirs = meanings.by_value(meanings.in_version(enum.enumerators, other))
  local is_all = true
  local common = lists.map(enum.enumerators, function(constant)
    local value = constant.value
    is_all = is_all and (ours[value] == nil) == (theirs[value] == nil)
    return ours[value] == constant and theirs[value] and constant or nil
  end)
  return common, is_all
end

---The bits of a mask that only one of two versions has, as C.
---@param mask Constant[]
---@param one integer
---@param other integer
---@return string? bits nil if there are none
function meanings.unshared_bits(mask, one, other)
  local shared, unshared, names = 0, 0, {}
  for _, constant in ipairs(mask) do
    local value, ours, theirs = constant.value, exists_in(constant, one), exists_in(constant, other)
    if ours and theirs and value & (value - 1) == 0 then
      shared = shared | value
    elseif ours ~= theirs and value > 0 then
      unshared, names[#names + 1] = unshared | value, constant.name
    end
  end
  if unshared & ~shared == 0 then
    return nil
  end
  return unshared & shared == 0 and table.concat(names, " | ") or ("%#x"):format(unshared & ~shared)
end

---Whether anything in a type, or behind it, means something else than in the version before.
---@param type CType
---@param version? integer its own, if absent
---@return boolean
function meanings.changed(type, version)
  version = version or type.version
  if not version then
    return false
  end
  local enum, entity = type.kind == "named" and meanings.guarded_enum(type), type.entity
  if
    type.mapping
    or type.mask and meanings.unshared_bits(type.mask, version - 1, version)
    or enum and not select(2, meanings.common_values(enum, version - 1, version))
  then
    return true
  elseif entity and entity.kind == "struct" then
    return entity.version == version and entity.is_reinterpreted == true
  elseif entity then
    return entity.kind == "typedef" and not type.mask and meanings.changed(entity.type, version)
  end
  for _, part in ipairs(type.params or type.fields or {}) do
    if meanings.changed(part.type, version) then
      return true
    end
  end
  local inner = type.to or type.of or type.returns
  return inner ~= nil and meanings.changed(inner, version)
end

---Whether the same bytes can mean different things in these types of neighbouring versions.
---@param one CType
---@param other CType
---@return boolean
function meanings.differ(one, other)
  if not (one.version and other.version) or one.version == other.version then
    return false
  end
  local newer = one.version > other.version and one or other
  return meanings.changed(newer)
end

return meanings
