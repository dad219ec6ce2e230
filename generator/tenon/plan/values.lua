-- Plans how a value of one version's type becomes a value of another's.
local conventions = require("tenon.plan.conventions")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local own_fields = require("tenon.plan.own_fields")
local tables = require("tenon.plan.tables")
local types = require("tenon.c.types")

---@alias Refusal "unsupported"|"out_of_range"

---@class Conversion
---@field kind "same"|"cast"|"integer"|"struct"|"array"|"table"
---@field from CType
---@field to CType
---@field refusals table<Refusal, boolean> the ways in which it can fail
---@field converter? Converter struct
---@field element? Conversion array
---@field is_text? boolean array: it ends at its first zero
---@field updates? boolean array: elements that the source lacks stay as they are

---@class Mode
---@field updates? boolean the target holds values already, and keeps those that the source lacks
---@field head_only? boolean the caller sees to the array that ends the struct

---One field of a conversion. With no `to` it is a strict field that must hold `value`.
---@class FieldCopy
---@field from? Member
---@field to? Member
---@field conversion? Conversion if it has both
---@field counter? Member the source's field that counts an array's elements
---@field value? string if it lacks one, or describes its own struct
---@field least? integer for a struct's own size, the least that covers the source's fields
---@field skipped? boolean

---A field of a temporary that has to hold something other than zero before the plugin's call.
---@class Preset
---@field field Member
---@field value? string
---@field inner? Preset[] for a struct, or an array of them

---A function that converts one struct.
---@class Converter
---@field name string
---@field from Struct
---@field to Struct
---@field mode Mode as far as it makes a difference
---@field fields FieldCopy[]
---@field params Parameter[] the call's parameters that its defaults use
---@field refusals table<Refusal, boolean>

---Conversions for one call, whose parameters the defaults of fields may use.
---@class Values
---@field expressions Expressions
---@field registry table<string, Converter> of the whole family
---@field params Parameter[]
---@field culprit? Position the field that could not be converted
---@field planned table<string, Converter> by their structs and mode
local Values = {}
Values.__index = Values

---@param expressions Expressions
---@param registry table<string, Converter>
---@param params Parameter[]
---@return Values
function Values.new(expressions, registry, params)
  return setmetatable(
    { expressions = expressions, registry = registry, params = params, planned = {} },
    Values
  )
end

---Whether every value of one integer type is a value of the other.
---@param from CType
---@param to CType
---@return boolean
local function widens(from, to)
  local source, target = types.strip(from).entity, types.strip(to).entity
  if source.class == "bool" or target.class == "bool" then
    return source.class == "bool"
  elseif source.signed == nil or target.signed == nil then
    return target.signed == true and target.size > source.size
  end
  return source.signed == target.signed and target.size >= source.size
    or target.signed and target.size > source.size
end

---@param type CType
---@return boolean
local function was_reported(type)
  local reported = false
  types.each_named(type, function(named)
    local has_no_layout = named.entity.kind == "struct" and not named.entity.size
    reported = reported or named.entity.unknown == true or has_no_layout
  end)
  return reported
end

---The source's field that counts the elements of an array field.
---@param from Member
---@param to Member
---@param source Struct
---@param target Struct
---@return Member?
function Values.counter(from, to, source, target)
  local named = source.by_name[from.length] or target.by_name[to.length]
  for _, field in ipairs(named and source.members or {}) do
    if field.origin == named.origin then
      return field
    end
  end
end

---Whether a field may lie where its type may not, so that no converter can be given its address.
---@param field Member
---@return boolean
local function is_misaligned(field)
  local size, align = layout.of(field.type)
  return field.type.packed == true and size ~= nil and align > (field.type.aligned or 1)
end

---@param from Member
---@param to Member
---@param source Struct
---@param target Struct
---@param mode Mode
---@return FieldCopy? copy
---@return string? problem
function Values:matched_field(from, to, source, target, mode)
  local own, is_tail =
    own_fields.value(target, to), mode.head_only and to == target.members[#target.members]
  if own or is_tail then
    local least = not mode.updates and own_fields.least(source, from) or nil
    local conversion = { kind = "same", from = from.type, to = to.type }
    conversion.refusals = { out_of_range = least and true }
    local skipped = is_tail or mode.updates
    return {
      from = from,
      to = to,
      conversion = conversion,
      value = own,
      least = least,
      skipped = skipped,
    }
  end
  local conversion, problem = self:plan(from.type, to.type, { updates = mode.updates })
  local older, newer = from, to
  if source.version > target.version then
    older, newer = to, from
  end
  local fixed = conversion and conversion.kind ~= "same" and (to.anonymous or to.type.const)
    or to.type.const and to.bits
    or conversion and conversion.converter and (from.type.volatile or to.type.volatile)
  if not conversion and self.culprit then
    return nil, problem
  elseif not conversion or fixed or from.size == 0 or to.size == 0 then
    self.culprit = newer.at
    local message = "'%s' of %s cannot be converted between '%s' and '%s'"
    local old, new = types.spell(older.type), types.spell(newer.type)
    return nil, message:format(newer.name, source.lineage.name, old, new)
  elseif conversion.converter and (is_misaligned(from) or is_misaligned(to)) then
    self.culprit = newer.at
    return nil,
      ("'%s' of %s is packed, and holds a struct that changes and is not"):format(
        newer.name,
        source.lineage.name
      )
  elseif to.bits and to.bits ~= from.bits then
    conversion = lists.copy(conversion, { kind = "integer", refusals = { out_of_range = true } })
  end
  if conversion.kind == "array" and types.is_char(types.strip(from.type).of) then
    conversion.is_text = not conventions.is_bytes(newer.name)
  end
  local counter = conversion.kind == "array" and Values.counter(from, to, source, target) or nil
  if counter then
    conversion.refusals.out_of_range = true
  end
  return { from = from, to = to, conversion = conversion, counter = counter }
end

---The spec's value for a field that only one side has.
---@param field Member
---@param is_new boolean as opposed to removed
---@param version integer the newer
---@return Expression
function Values:stand_in(field, is_new, version)
  local source = is_new and field.origin or assert(field.origin.removal)
  local word = is_new and "default" or "dropped"
  local variables = lists.copy({ from = true }, lists.by_name(self.params))
  local site = { version = version, at = source.at }
  local value =
    self.expressions:check(source.change[word] or "0", variables, site, word, field.type)
  local is_literal_array = value.text:find("%]%s*%)%s*{") and types.pointee(field.type)
  if value.text:find("&%s*%b()%s*{") or is_literal_array then
    local message = "the %s of '%s' points to a temporary: point to an object in v%d.c"
    self.expressions.family.scope.diagnostics:error(source.at, message, word, field.name, version)
  end
  return value
end

---The fields of `to`, from those of `from`. A table's slots are left out.
---@param from Struct
---@param to Struct
---@param mode? Mode
---@return Converter? converter without a name
---@return string? problem
function Values:fields(from, to, mode)
  mode = mode or {}
  local used = {}
  local converter = { from = from, to = to, fields = {}, refusals = {} }
  converter.mode = { head_only = mode.head_only }
  local function stand_in(field, is_new)
    local value = self:stand_in(field, is_new, math.max(from.version, to.version))
    used = lists.copy(used, value.uses)
    return value.text
  end

  local unmatched, defaults = {}, {}
  for _, field in ipairs(from.members) do
    unmatched[field.origin] = field
  end
  for _, field in ipairs(to.members) do
    local source = unmatched[field.origin]
    unmatched[field.origin] = nil
    if source and not field.is_slot then
      local copy, problem = self:matched_field(source, field, from, to, mode)
      if not copy then
        return nil, problem
      end
      table.insert(converter.fields, copy)
      local inner = copy.conversion.converter
      if
        mode.updates and (copy.value or copy.conversion.updates or inner and inner.mode.updates)
      then
        converter.mode.updates = true
      end
      converter.refusals = lists.copy(converter.refusals, copy.conversion.refusals)
      for _, param in ipairs(copy.conversion.converter and copy.conversion.converter.params or {}) do
        used[param.name] = true
      end
    elseif mode.updates then
      converter.mode.updates = true
    elseif not field.is_slot then
      local value = own_fields.value(to, field) or stand_in(field, to.version > from.version)
      table.insert(defaults, { to = field, value = value })
    end
  end
  for _, field in ipairs(from.members) do
    if
      unmatched[field.origin]
      and from.version > to.version
      and field.origin.change.strict == true
    then
      if types.class(field.type) == "struct" or types.class(field.type) == "array" then
        return nil, ("the strict field '%s' is not a number or a pointer"):format(field.name)
      end
      table.insert(converter.fields, 1, { from = field, value = stand_in(field, true) })
      converter.refusals.unsupported = true
    end
  end
  lists.extend(converter.fields, defaults)
  converter.params = lists.map(self.params, function(param)
    return used[param.name] and param.name ~= "from" and param or nil
  end)
  return converter
end

---Calls that need the same converter share it.
---@param converter Converter
---@return Converter
function Values:register(converter)
  local target = types.struct_name(converter.to):match("%S+$"):gsub("_[st]$", "")
  local name = ("%s%s%s_from_v%d"):format(
    converter.mode.updates and "update_" or "",
    target,
    converter.mode.head_only and "_head" or "",
    converter.from.version
  )
  local key = converter.to.lineage.name
    .. ":"
    .. name
    .. ":"
    .. types.fields_identity(converter.params)
  if not self.registry[key] then
    while self.registry[name] do
      name = name .. "_"
    end
    converter.name = name
    self.registry[key], self.registry[name] = converter, converter
    table.insert(self.expressions.family.converters, converter)
  end
  return self.registry[key]
end

---@param from Struct
---@param to Struct
---@param mode Mode
---@return Converter? converter
---@return string? problem
function Values:converter(from, to, mode)
  local family = self.expressions.family
  local key = ("%p %p %s %s"):format(from, to, mode.updates == true, mode.head_only == true)
  if to.lineage.keyword == "union" or to.lineage == family.table then
    return nil, ("%s changes, and cannot be converted field by field"):format(to.lineage.name)
  elseif not self.planned[key] then
    local is_up = from.version < to.version
    own_fields.require_declarations(
      family.scope.diagnostics,
      is_up and from or to,
      is_up and to or from
    )
    local converter, problem = self:fields(from, to, mode)
    if not converter then
      return nil, problem
    end
    self.planned[key] = self:register(converter)
  end
  return self.planned[key]
end

---The struct that a type is, or is an array of.
---@param type? CType
---@return Struct?
local function struct_within(type)
  local plain = type and types.strip(type)
  return plain and (plain.of and struct_within(plain.of) or types.struct(plain))
end

---An output starts as zeros, except that it tells its own size, and that a strict field which the
---plugin leaves alone must not count as set.
---@param type CType the plugin's
---@param other? CType the host's, if it has one
---@return Preset[]?
function Values:presets(type, other)
  local struct, host = struct_within(type), struct_within(other)
  local presets = lists.map(struct and struct.members or {}, function(field)
    ---@cast struct Struct
    local counterpart = nil
    for _, candidate in ipairs(host and host.members or {}) do
      counterpart = candidate.origin == field.origin and candidate or counterpart
    end
    local value, change = own_fields.value(struct, field), field.origin.change
    if host and not counterpart and struct.version > host.version and change.strict then
      local default = self:stand_in(field, true, struct.version)
      value = not default.uses.from and default.text ~= "0" and default.text or nil
    end
    local inner = not value and self:presets(field.type, counterpart and counterpart.type) or nil
    return (value or inner) and { field = field, value = value, inner = inner }
  end)
  return presets[1] and presets
end

---@param from CType
---@param to CType
---@param mode? Mode
---@return Conversion? conversion
---@return string? problem
function Values:plan(from, to, mode)
  mode = mode or {}
  from, to = types.unqualified(from), types.unqualified(to)
  local of_table = tables.conversion(self.expressions.family, from, to)
  if of_table then
    return of_table
  end
  local conversion, problem = { from = from, to = to, refusals = {} }, nil
  local source, target = types.strip(from), types.strip(to)
  local both_enums = types.class(from) == "enum" and types.class(to) == "enum"
  if types.identity(from) == types.identity(to) or was_reported(from) or was_reported(to) then
    conversion.kind = "same"
  elseif source.to and types.identity(from, true) == types.identity(to, true) then
    conversion.kind = "cast"
  elseif types.is_integer(from) and types.is_integer(to) and not both_enums then
    conversion.kind = "integer"
    conversion.refusals = widens(from, to) and {} or { out_of_range = true }
  elseif source.count and target.count then
    conversion.element, problem = self:plan(source.of, target.of, mode)
    conversion.updates = mode.updates
    if conversion.element then
      conversion.kind, conversion.converter = "array", conversion.element.converter
      conversion.refusals = lists.copy(conversion.element.refusals)
      conversion.refusals.out_of_range = target.count < source.count
        or conversion.refusals.out_of_range
    end
  elseif
    types.struct(from)
    and types.struct(to)
    and source.entity.lineage == target.entity.lineage
  then
    conversion.converter, problem = self:converter(source.entity, target.entity, mode)
    if conversion.converter then
      conversion.kind, conversion.refusals = "struct", conversion.converter.refusals
    end
  end
  if not conversion.kind then
    return nil,
      problem or ("no rule turns '%s' into '%s'"):format(types.spell(from), types.spell(to))
  end
  return conversion
end

return Values
