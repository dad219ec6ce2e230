-- Plans how a value of one version's type becomes a value of another's.
local lists = require("tenon.lists")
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

---One field of a conversion. With no `to` it is a strict field that must hold `value`.
---@class FieldCopy
---@field from? Member
---@field to? Member
---@field conversion? Conversion if it has both
---@field counter? Member the source's field that counts an array's elements
---@field value? string if it lacks one

---A function that converts one struct.
---@class Converter
---@field name string
---@field from Struct
---@field to Struct
---@field fields FieldCopy[]
---@field params Parameter[] the call's parameters that its defaults use
---@field refusals table<Refusal, boolean>

---Conversions for one call, whose parameters the defaults of fields may use.
---@class Values
---@field expressions Expressions
---@field registry table<string, Converter> of the whole family
---@field params Parameter[]
---@field culprit? Position the field that could not be converted
---@field planned table<Struct, Converter> by the struct that they make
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
    reported = reported or named.entity.unknown == true
  end)
  return reported
end

---@param from Member
---@param to Member
---@param source Struct
---@param target Struct
---@return FieldCopy? copy
---@return string? problem
function Values:matched_field(from, to, source, target)
  local conversion, problem = self:plan(from.type, to.type)
  local older, newer = from, to
  if source.version > target.version then
    older, newer = to, from
  end
  local fixed = conversion and conversion.kind ~= "same" and (to.anonymous or to.type.const)
  if not conversion and self.culprit then
    return nil, problem
  elseif not conversion or fixed or from.size == 0 or to.size == 0 then
    self.culprit = newer.at
    local message = "'%s' of %s cannot be converted between '%s' and '%s'"
    local old, new = types.spell(older.type), types.spell(newer.type)
    return nil, message:format(newer.name, source.lineage.name, old, new)
  elseif to.bits and to.bits ~= from.bits then
    conversion = lists.copy(conversion, { kind = "integer", refusals = { out_of_range = true } })
  end
  local length = conversion.kind == "array" and (from.length or to.length)
  local counter = length and source.by_name[length] or nil
  if counter then
    conversion.refusals.out_of_range = true
  end
  return { from = from, to = to, conversion = conversion, counter = counter }
end

---The fields of `to`, from those of `from`. A table's slots are left out.
---@param from Struct
---@param to Struct
---@return Converter? converter without a name
---@return string? problem
function Values:fields(from, to)
  local variables, used = lists.copy({ from = true }, lists.by_name(self.params)), {}
  local converter = { from = from, to = to, fields = {}, refusals = {} }
  local function stand_in(field, newer)
    local source = newer and field.origin or field.origin.removal
    local word, version = newer and "default" or "dropped", math.max(from.version, to.version)
    local site = { version = version, at = source.at }
    local value = self.expressions:check(source.change[word] or "0", variables, site, word)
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
      local copy, problem = self:matched_field(source, field, from, to)
      if not copy then
        return nil, problem
      end
      table.insert(converter.fields, copy)
      converter.refusals = lists.copy(converter.refusals, copy.conversion.refusals)
      for _, param in ipairs(copy.conversion.converter and copy.conversion.converter.params or {}) do
        used[param.name] = true
      end
    elseif not field.is_slot then
      table.insert(defaults, { to = field, value = stand_in(field, to.version > from.version) })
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
  local name = ("%s_from_v%d"):format(target, converter.from.version)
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
---@return Converter? converter
---@return string? problem
function Values:converter(from, to)
  local family = self.expressions.family
  if to.lineage.keyword == "union" or to.lineage == family.table or not (from.size and to.size) then
    return nil, ("%s changes, and cannot be converted field by field"):format(to.lineage.name)
  elseif not self.planned[to] or self.planned[to].from ~= from then
    local converter, problem = self:fields(from, to)
    if not converter then
      return nil, problem
    end
    self.planned[to] = self:register(converter)
  end
  return self.planned[to]
end

---@param from CType
---@param to CType
---@return Conversion? conversion
---@return string? problem
function Values:plan(from, to)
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
    conversion.element, problem = self:plan(source.of, target.of)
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
    conversion.converter, problem = self:converter(source.entity, target.entity)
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
