-- Plans how a value of one version's type becomes a value of another's.
local fields = require("tenon.plan.fields")
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local meanings_planner = require("tenon.plan.meanings")
local own_fields = require("tenon.plan.own_fields")
local structs = require("tenon.plan.structs")
local tables = require("tenon.plan.tables")
local types = require("tenon.c.types")

---@alias Refusal "unsupported"|"out_of_range"

---@class Conversion
---@field kind "same"|"cast"|"integer"|"struct"|"array"|"table"|"mapped"
---@field from CType
---@field to CType
---@field refusals table<Refusal, true?> the ways in which it can fail
---@field converter? Converter struct
---@field element? Conversion array
---@field is_text? boolean array: it has to hold a terminating zero
---@field is_bytes? boolean array: what follows a zero counts too. If its name does not tell, both hold
---@field updates? boolean elements or bits that the source lacks stay as they are
---@field fill? string array: what the elements that the source lacks hold, or "last"
---@field hidden_bits? string integer: those that do not cross
---@field helper? Helper integer: the test of its value. mapped: the mapping

---@class Mode
---@field updates? boolean the target holds values already, and keeps those that the source lacks
---@field head_only? boolean the caller sees to the array that ends the struct
---@field fill? string for an array that may lose and gain elements, what it gains
---@field is_argument? boolean the caller can look at the value first, and skip the call
---@field is_tested? boolean it has been found to be a value that both versions have

---A value that has to be one of both versions', or else the call succeeds without the plugin.
---@class Skip
---@field subject Member|Parameter
---@field is_field boolean it is a field of the struct that is converted, and else a parameter
---@field helper Helper
---@field place? string in a call, the value as C
---@field pointer? string in a call, what has to be not NULL for that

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
---@field fields FieldCopy[] without the arms
---@field choice? Choice
---@field skips Skip[] what its caller has to test
---@field lent Parameter[] the source's fields that are tags of unions inside it
---@field params Parameter[] the call's parameters that its defaults use
---@field refusals table<Refusal, true?>

---Conversions for one call, whose parameters the defaults of fields may use.
---@class Values
---@field expressions Expressions
---@field registry table<string, Converter> of the whole family
---@field params Parameter[] and the fields of the structs around the one that is being planned
---@field used table<string, boolean> those that this struct's conversion needs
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
    { expressions = expressions, registry = registry, params = params, used = {}, planned = {} },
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
    .. #converter.skips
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
  local key = ("%p %p %s %s %s %p"):format(
    from,
    to,
    mode.updates == true,
    mode.head_only == true,
    mode.is_argument == true,
    self.params[#self.params]
  )
  local is_untagged = from.keyword == "union" and not from.chosen_by
  if is_untagged or to.keyword == "union" and not to.chosen_by or to.lineage == family.table then
    local advice = to.lineage == family.table and ""
      or " unless it has chosen_by from its first version on"
    return nil,
      ("%s changes, and cannot be converted field by field%s"):format(to.lineage.name, advice)
  elseif not self.planned[key] then
    local is_up = from.version < to.version
    own_fields.require_declarations(
      family.scope.diagnostics,
      is_up and from or to,
      is_up and to or from
    )
    local converter, problem = structs.plan(self, from, to, mode)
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
    if field.when then
      return nil
    end
    local counterpart = nil
    for _, candidate in ipairs(host and host.members or {}) do
      counterpart = candidate.origin == field.origin and candidate or counterpart
    end
    local value, change = own_fields.value(struct, field), field.origin.change
    if host and not counterpart and struct.version > host.version and change.strict then
      local default = fields.stand_in(self, field, true, struct.version)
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
  local is_same, is_reinterpreted =
    types.identity(from) == types.identity(to), meanings.differ(from, to)
  local other_enum = types.class(from) == "enum" and types.class(to) == "enum" and not is_same
  if is_same and not is_reinterpreted or was_reported(from) or was_reported(to) then
    conversion.kind = "same"
  elseif meanings_planner.mapped(self.expressions.family, conversion) then
    return conversion
  elseif
    source.to
    and not is_reinterpreted
    and types.identity(from, true) == types.identity(to, true)
  then
    conversion.kind = "cast"
  elseif types.is_integer(from) and types.is_integer(to) and not other_enum then
    conversion.kind = "integer"
    conversion.refusals = (is_same or widens(from, to)) and {} or { out_of_range = true }
    if is_reinterpreted then
      meanings_planner.filter(self.expressions.family, conversion, mode)
    end
  elseif source.count and target.count then
    conversion.element, problem =
      self:plan(source.of, target.of, { updates = mode.updates, fill = mode.fill })
    conversion.updates, conversion.fill = mode.updates, mode.fill
    if conversion.element then
      conversion.kind, conversion.converter = "array", conversion.element.converter
      conversion.refusals = lists.copy(conversion.element.refusals)
      conversion.refusals.out_of_range = not mode.fill and target.count < source.count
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
