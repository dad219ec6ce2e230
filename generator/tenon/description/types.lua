-- The types of a description: what a value is, as far as printing it and finding its fields go.
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local types = require("tenon.c.types")

---A field of a struct, or a named value of an integer type.
---@class DescribedItem
---@field name string
---@field value integer for a field, its offset
---@field type? DescribedType of a field, or of its elements
---@field size? integer of the whole field
---@field is_hidden? boolean it may hold a message or a secret, so no trace does
---@field is_followed? boolean a trace has the string that it points to
---@field when? integer[] for an arm, the values of the tag that choose it
---@field tag_in? integer the field, counted from 1, that is the tag of this arm or of those in it
---@field is_string? boolean a pointer to char
---@field length_in? integer the field, counted from 1, that says how many elements are in use
---@field initial? integer the spec's default
---@field was? string its first name

---@class DescribedType
---@field number integer from 0; it refers only to types of a lower one
---@field name string for its variable in C
---@field form string the runtime's name, less TENON_
---@field size integer
---@field items DescribedItem[]

---@class DescribedTypes
---@field list DescribedType[]
---@field private family Family
---@field private by_content table<string, DescribedType>
---@field private by_struct table<Struct, DescribedType>
local Types = {}
Types.__index = Types

---@param family Family
---@return DescribedTypes
function Types.new(family)
  return setmetatable({ family = family, list = {}, by_content = {}, by_struct = {} }, Types)
end

---Equal for two records of names, numbers and described types exactly when they say the same.
---@param records table[]
---@return string
function Types.content(records)
  local lines = lists.map(records, function(record)
    local parts = lists.map(lists.keys(record), function(key)
      local value = record[key]
      local is_type = type(value) == "table" and value.form
      local list = type(value) == "table" and not is_type and table.concat(value, "|")
      return ("%s=%s"):format(key, is_type and value.number or list or value)
    end)
    return table.concat(parts, " ")
  end)
  return table.concat(lines, "\n")
end

---@param name string
---@param form string
---@param size integer
---@param items? DescribedItem[]
---@return DescribedType
function Types:define(name, form, size, items)
  local content = ("%s %d %s"):format(form, size, Types.content(items or {}))
  if not self.by_content[content] then
    local type = { number = #self.list, name = name, form = form, size = size, items = items or {} }
    self.by_content[content] = type
    table.insert(self.list, type)
  end
  return self.by_content[content]
end

---An enum's value as the runtime holds it: in a signed int.
---@param value integer
---@return integer
function Types.as_int(value)
  return (value + 0x80000000 & 0xffffffff) - 0x80000000
end

---@param constants Constant[]
---@param convert? fun(value: integer): integer
---@return DescribedItem[]
local function named_values(constants, convert)
  return lists.map(constants, function(constant)
    return { name = constant.name, value = convert and convert(constant.value) or constant.value }
  end)
end

---@param type CType
---@return CType element
function Types.element_of(type)
  type = types.strip(type)
  return type.kind == "array" and Types.element_of(type.of) or type
end

---Whether a run of these could be a message or a key. Addresses are not, and a struct is judged
---field by field.
---@param element CType
---@return boolean
function Types.is_data(element)
  local class = types.class(element)
  return class ~= "pointer" and class ~= "struct"
end

---@param item DescribedItem
---@return boolean
local function hides_any(item)
  return item.is_hidden
    or item.type ~= nil
      and #lists.map(item.type.items, function(inner)
        return hides_any(inner) or nil
      end) > 0
end

---With no tag, one arm of a union would show the bytes of another.
---@param items DescribedItem[]
local function hide_overlaps(items)
  for _, secret in
    ipairs(lists.map(items, function(item)
      return hides_any(item) and item or nil
    end))
  do
    for _, item in ipairs(items) do
      local overlaps = item.value < secret.value + secret.size
        and secret.value < item.value + item.size
      local is_apart = item == secret or item.when and secret.when
      item.is_hidden = item.is_hidden or overlaps and not is_apart or nil
    end
  end
end

---@param field Member|table
---@param offset integer
---@return DescribedItem
function Types:field(field, offset)
  local element, origin = Types.element_of(field.type), field.origin or field
  local type, pointee = self:of(element), types.pointee(element)
  local is_run = types.class(field.type) == "array" or field.size > 8
  local default = origin.change and origin.change.default
  local initial = default and types.is_integer(field.type) and self.family.scope:evaluate(default)
  local is_shown = self.family.contract.shown[field.name] or self.family.contract.shown[origin.name]
  local is_string = pointee and types.is_char(pointee) or nil
  return {
    name = field.name,
    value = offset,
    type = type,
    size = field.size,
    is_hidden = is_run and Types.is_data(element) and not is_shown or nil,
    is_string = is_string,
    is_followed = is_string and is_shown and not is_run or nil,
    when = field.when and lists.map(field.when, function(constant)
      return constant.value
    end),
    initial = initial ~= 0 and initial or nil,
    was = origin.name ~= field.name and origin.name or nil,
  }
end

---Bit-fields are left out, and an anonymous member's fields count as the struct's own.
---@param fields table[]
---@param base integer
---@param items DescribedItem[]
---@return DescribedItem[] items
function Types:add_fields(fields, base, items)
  for _, field in ipairs(fields) do
    if field.offset and (field.anonymous or not field.name) and field.type.fields then
      self:add_fields(field.type.fields, base + field.offset, items)
    elseif field.offset and field.name and field.size > 0 then
      table.insert(items, self:field(field, base + field.offset))
    end
  end
  return items
end

---The name of the tag that a struct's arms need from outside it.
---@param type CType
---@return string?
function Types.outer_tag(type)
  local struct = types.struct(Types.element_of(type))
  if not struct then
    return nil
  end
  local tag = struct.chosen_by
  for _, member in ipairs(struct.members) do
    tag = tag or Types.outer_tag(member.type)
  end
  return tag and not struct.by_name[tag] and tag or nil
end

---@param name string
---@param size integer
---@param fields table[]
---@param chosen_by? string
---@return DescribedType
function Types:record(name, size, fields, chosen_by)
  local items, declared = self:add_fields(fields, 0, {}), {}
  hide_overlaps(items)
  for _, field in ipairs(fields) do
    declared[field.name or field] = field
  end
  for _, item in ipairs(items) do
    local field = declared[item.name]
    local inner = field and Types.outer_tag(field.type)
    for i, other in ipairs(field and items or {}) do
      item.length_in = other.name == field.length and i or item.length_in
      item.tag_in = other.name == (item.when and chosen_by or inner) and i or item.tag_in
    end
    -- An item has one tag, so an arm whose own arms go by another cannot be read.
    item.is_hidden = item.is_hidden or item.when and inner and inner ~= chosen_by or nil
  end
  return self:define(name, "STRUCT", size, items)
end

---@param type CType
---@return DescribedType
function Types:struct(type)
  local struct, size = types.struct(type), layout.of(type) or 0
  if not struct then
    return self:record("record", size, type.fields)
  end
  struct = struct.layout
  self.by_struct[struct] = self.by_struct[struct]
    or self:record(types.struct_name(struct), size, struct.members, struct.chosen_by)
  return self.by_struct[struct]
end

---@param type CType
---@param values? Constant[] names for an integer's values
---@return DescribedType
function Types:of(type, values)
  local enum = not values
    and types.class(type) == "integer"
    and not type.mask
    and meanings.enum_of(type)
  local label = enum and enum.name or "result"
  type, values = types.strip(type), values or enum and enum.enumerators or nil
  local class, entity = types.class(type), type.entity
  if class == "pointer" or (class == "opaque" and entity.size == 8) then
    return self:define("pointer", "POINTER", 8)
  elseif class == "void" then
    return self:define("void", "VOID", 0)
  elseif class == "struct" then
    return self:struct(type)
  elseif class == "enum" then
    return self:define(entity.name, "ENUM", 4, named_values(entity.enumerators, Types.as_int))
  elseif class == "opaque" or entity.size > 8 then
    return self:define("bytes", "STRUCT", entity.size or 0)
  elseif class ~= "integer" then
    return self:define(entity.base, class:upper(), entity.size)
  elseif types.is_char(type) and not values then
    return self:define("char", "CHAR", 1)
  end
  local is_unsigned = entity.signed == false
  local name = values and label or ("%sint%d"):format(is_unsigned and "u" or "", entity.size * 8)
  return self:define(
    name,
    is_unsigned and "UNSIGNED" or "SIGNED",
    entity.size,
    named_values(values or {})
  )
end

return Types
