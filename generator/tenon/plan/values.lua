-- Plans how a value of one version's type becomes a value of another's.
local conventions = require("tenon.plan.conventions")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local meanings_planner = require("tenon.plan.meanings")
local own_fields = require("tenon.plan.own_fields")
local tables = require("tenon.plan.tables")
local types = require("tenon.c.types")
local unions = require("tenon.plan.unions")

---@alias Refusal "unsupported"|"out_of_range"

---@class Conversion
---@field kind "same"|"cast"|"integer"|"struct"|"array"|"table"|"mapped"
---@field from CType
---@field to CType
---@field refusals table<Refusal, boolean> the ways in which it can fail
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
---@field refusals table<Refusal, boolean>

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

---The end of a message about two types that nothing converts, if a word would.
---@param from CType
---@param to CType
---@param name string
---@return string
function Values.advice(from, to, name)
  local other = types.is_integer(from) and to or types.is_integer(to) and from
  local pointee = other and types.pointee(other)
  local word = pointee and types.is_char(pointee) and "strings"
    or other and types.is_integer(other) and "renumber"
  return word and (' (%s "%s" { ... } can say which value becomes which)'):format(word, name) or ""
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
  local older, newer, word = from, to, "to_newer"
  if source.version > target.version then
    older, newer, word = to, from, "to_older"
  end
  if newer.change[word] then
    local version = math.max(source.version, target.version)
    local conversion = { kind = "same", from = from.type, to = to.type, refusals = {} }
    local value = self:field_value(to, newer, word, version, source).text
    return { from = from, to = to, conversion = conversion, value = value }
  end
  local fill = newer.change.fill
  if fill and fill ~= "last" then
    fill = self:field_value(to, newer, "fill", math.max(source.version, target.version)).text
  end
  local conversion, problem = self:plan(
    from.type,
    to.type,
    { updates = mode.updates, is_tested = mode.is_tested, fill = fill }
  )
  local fixed = conversion and conversion.kind ~= "same" and (to.anonymous or to.type.const)
    or to.type.const and to.bits
    or conversion and conversion.converter and (from.type.volatile or to.type.volatile)
  if not conversion and (self.culprit or not problem:find("^no rule")) then
    self.culprit = self.culprit or newer.at
    return nil, problem
  elseif not conversion or fixed or from.size == 0 or to.size == 0 then
    self.culprit = newer.at
    local message = "'%s' of %s cannot be converted between '%s' and '%s'"
    local old, new = types.spell(older.type), types.spell(newer.type)
    return nil,
      message:format(newer.name, source.lineage.name, old, new) .. Values.advice(
        from.type,
        to.type,
        newer.name
      )
  elseif conversion.converter and (is_misaligned(from) or is_misaligned(to)) then
    self.culprit = newer.at
    return nil,
      ("'%s' of %s is packed, and holds a struct that changes and is not"):format(
        newer.name,
        source.lineage.name
      )
  elseif to.bits and to.bits ~= from.bits then
    conversion.kind = conversion.kind == "mapped" and "mapped" or "integer"
    conversion.refusals.out_of_range = true
  end
  if conversion.kind == "array" and types.is_char(types.strip(from.type).of) then
    local is_text = conventions.is_text(newer.name)
    conversion.is_text, conversion.is_bytes =
      is_text or not conventions.is_bytes(newer.name), not is_text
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
---@param from? Struct what the value can use as `from`
---@return Expression
function Values:stand_in(field, is_new, version, from)
  local source = is_new and field.origin or assert(field.origin.removal)
  return self:field_value(field, source, is_new and "default" or "dropped", version, from)
end

---@param field Member the one that gets the value
---@param source Member|Removal what has the attribute
---@param word string
---@param version integer the newer
---@param from? Struct
---@return Expression
function Values:field_value(field, source, word, version, from)
  local variables = lists.copy({ from = true }, lists.by_name(self.params))
  local site = { version = version, at = source.at }
  local value =
    self.expressions:check(source.change[word] or "0", variables, site, word, field.type)
  local is_literal_array = value.text:find("%]%s*%)%s*{") and types.pointee(field.type)
  if value.text:find("&%s*%b()%s*{") or is_literal_array then
    local message = "the %s of '%s' points to a temporary: point to an object in v%d.c"
    self.expressions.family.scope.diagnostics:error(source.at, message, word, field.name, version)
  end
  for name in value.text:gmatch("%f[%w_]from ?%-> ?([%w_]+)") do
    if from and not conventions.field_names(from)[name] then
      local message = "the %s of '%s' uses from->%s, which v%d does not have"
      local diagnostics = self.expressions.family.scope.diagnostics
      diagnostics:error(source.at, message, word, field.name, name, from.version)
    end
  end
  self.used = lists.copy(self.used, value.uses)
  return value
end

---Makes a converter answer for what one of its fields needs.
---@param converter Converter
---@param copy? FieldCopy
---@param updates? boolean
function Values:adopt(converter, copy, updates)
  local conversion = copy and copy.conversion
  if not (copy and conversion) then
    return
  end
  local inner = conversion.converter
  if updates and (copy.value or conversion.updates or inner and inner.mode.updates) then
    converter.mode.updates = true
  end
  converter.refusals = lists.copy(converter.refusals, conversion.refusals)
  for _, param in ipairs(inner and inner.params or {}) do
    self.used[param.name] = true
  end
  for _, skip in ipairs(inner and inner.skips or {}) do
    table.insert(converter.skips, skip)
  end
end

---The tags that a struct has for the unions that it holds.
---@param from Struct
---@param to Struct
---@return Member[]
local function lent_tags(from, to)
  local newer, wanted = from.version > to.version and from or to, {}
  for _, field in ipairs(newer.members) do
    types.each_named(field.type, function(named)
      local inner = named.entity
      local name = inner.chosen_by and not inner.by_name[inner.chosen_by] and inner.chosen_by
      wanted[(newer.by_name[name] or field).origin] = newer.by_name[name] and name
        or wanted[field.origin]
    end)
  end
  return lists.map(from.members, function(field)
    local name = wanted[field.origin]
    return name and { name = name, type = field.type, field = field }
  end)
end

---The fields of `to`, from those of `from`. A table's slots are left out.
---@param from Struct
---@param to Struct
---@param mode? Mode
---@return Converter? converter without a name
---@return string? problem
function Values:fields(from, to, mode)
  local converter = { from = from, to = to, fields = {}, refusals = {}, skips = {} }
  converter.mode = { head_only = mode and mode.head_only }
  local params, used, tags = self.params, self.used, lent_tags(from, to)
  self.params, self.used = lists.extend(lists.copy(params), tags), {}
  local problem = self:copy_fields(converter, mode or {})
  local function is_used(param)
    return self.used[param.name]
        and param.name ~= "from"
        and lists.by_name(self.params)[param.name] == param
        and param
      or nil
  end
  converter.params, converter.lent = lists.map(params, is_used), lists.map(tags, is_used)
  self.params, self.used = params, used
  return not problem and converter or nil, problem
end

---@param converter Converter
---@param mode Mode
---@return string? problem
function Values:choose(converter, mode)
  local choice, problem = unions.plan(self, converter, mode)
  if not choice then
    return problem
  end
  converter.choice = choice
  converter.refusals.unsupported = not choice.is_tested or nil
  self.used[choice.tag.name] = not choice.own_tag or self.used[choice.tag.name]
  for _, case in ipairs(choice.cases) do
    self:adopt(converter, case.copy, mode.updates)
    self:adopt(converter, case.afresh)
  end
end

---@param converter Converter
---@param source Member
---@param field Member
---@param mode Mode
---@return string? problem
function Values:copy_field(converter, source, field, mode)
  local is_tested = converter.choice and converter.choice.tag == source
  local enum = mode.is_argument
    and not is_tested
    and meanings_planner.tested_enum(source.type, field.type)
  if enum and enum.missing == "succeed" then
    local helper =
      meanings_planner.test(self.expressions.family, enum, source.type.version, field.type.version)
    table.insert(converter.skips, { subject = source, is_field = true, helper = helper })
    is_tested = true
  end
  local copy, problem = self:matched_field(
    source,
    field,
    converter.from,
    converter.to,
    lists.copy(mode, { is_tested = is_tested })
  )
  converter.fields[#converter.fields + 1] = copy
  self:adopt(converter, copy, mode.updates)
  return problem
end

---@param converter Converter
---@param mode Mode
---@return string? problem
function Values:copy_fields(converter, mode)
  local from, to = converter.from, converter.to
  local version, unmatched, defaults = math.max(from.version, to.version), {}, {}
  local problem = (from.chosen_by or to.chosen_by) and self:choose(converter, mode) or nil
  for _, field in ipairs(from.members) do
    unmatched[field.origin] = field
  end
  for _, field in ipairs(to.members) do
    local source = unmatched[field.origin]
    local is_plain = not (field.is_slot or field.when or source and source.when)
    unmatched[field.origin] = nil
    if problem then
      return problem
    elseif source and (source.when == nil) ~= (field.when == nil) then
      problem = ("'%s' of %s is an arm in only one version: give it when from its first"):format(
        field.name,
        to.lineage.name
      )
    elseif source and is_plain then
      problem = self:copy_field(converter, source, field, mode)
    elseif mode.updates and not field.when then
      converter.mode.updates = true
    elseif is_plain then
      local value = own_fields.value(to, field)
        or self:stand_in(field, to.version > from.version, version, from).text
      table.insert(defaults, { to = field, value = value })
    end
  end
  for _, field in ipairs(from.version > to.version and from.members or {}) do
    if unmatched[field.origin] and field.origin.change.strict == true then
      if types.class(field.type) == "struct" or types.class(field.type) == "array" then
        return ("the strict field '%s' is not a number or a pointer"):format(field.name)
      end
      local value = self:stand_in(field, true, version, from).text
      table.insert(converter.fields, 1, { from = field, value = value })
      converter.refusals.unsupported = true
    end
  end
  lists.extend(converter.fields, defaults)
  return problem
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
    if field.when then
      return nil
    end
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
