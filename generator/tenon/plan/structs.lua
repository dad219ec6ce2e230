-- Plans the conversion of a whole struct, from those of its fields and its arms.
local fields = require("tenon.plan.fields")
local lists = require("tenon.lists")
local meanings_planner = require("tenon.plan.meanings")
local own_fields = require("tenon.plan.own_fields")
local types = require("tenon.c.types")
local unions = require("tenon.plan.unions")

local structs = {}

---Makes a converter answer for what one of its fields needs.
---@param values Values
---@param converter Converter
---@param copy? FieldCopy
---@param updates? boolean
local function adopt(values, converter, copy, updates)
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
    values.used[param.name] = true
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

---@param values Values
---@param converter Converter
---@param mode Mode
---@return string? problem
local function choose(values, converter, mode)
  local choice, problem = unions.plan(values, converter, mode)
  if not choice then
    return problem
  end
  converter.choice = choice
  converter.refusals.unsupported = not choice.is_tested or nil
  values.used[choice.tag.name] = not choice.own_tag or values.used[choice.tag.name]
  for _, case in ipairs(choice.cases) do
    adopt(values, converter, case.copy, mode.updates)
    adopt(values, converter, case.afresh)
  end
end

---@param values Values
---@param converter Converter
---@param source Member
---@param field Member
---@param mode Mode
---@return string? problem
local function copy_field(values, converter, source, field, mode)
  local is_tested = converter.choice and converter.choice.tag == source
  local enum = mode.is_argument
    and not is_tested
    and meanings_planner.tested_enum(source.type, field.type)
  if enum and enum.missing == "succeed" then
    local helper = meanings_planner.test(
      values.expressions.family,
      enum,
      source.type.version,
      field.type.version
    )
    table.insert(converter.skips, { subject = source, is_field = true, helper = helper })
    is_tested = true
  end
  local copy, problem = fields.match(
    values,
    source,
    field,
    converter.from,
    converter.to,
    lists.copy(mode, { is_tested = is_tested })
  )
  converter.fields[#converter.fields + 1] = copy
  adopt(values, converter, copy, mode.updates)
  return problem
end

---@param values Values
---@param converter Converter
---@param mode Mode
---@return string? problem
local function copy_fields(values, converter, mode)
  local from, to = converter.from, converter.to
  local version, unmatched, defaults = math.max(from.version, to.version), {}, {}
  local problem = (from.chosen_by or to.chosen_by) and choose(values, converter, mode) or nil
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
      problem = copy_field(values, converter, source, field, mode)
    elseif mode.updates and not field.when then
      converter.mode.updates = true
    elseif is_plain then
      local value = own_fields.value(to, field)
        or fields.stand_in(values, field, to.version > from.version, version, from).text
      table.insert(defaults, { to = field, value = value })
    end
  end
  for _, field in ipairs(from.version > to.version and from.members or {}) do
    if unmatched[field.origin] and field.origin.change.strict == true then
      if types.class(field.type) == "struct" or types.class(field.type) == "array" then
        return ("the strict field '%s' is not a number or a pointer"):format(field.name)
      end
      local value = fields.stand_in(values, field, true, version, from).text
      table.insert(converter.fields, 1, { from = field, value = value })
      converter.refusals.unsupported = true
    end
  end
  lists.extend(converter.fields, defaults)
  return problem
end

---The fields of `to`, from those of `from`. A table's slots are left out.
---@param values Values
---@param from Struct
---@param to Struct
---@param mode? Mode
---@return Converter? converter without a name
---@return string? problem
function structs.plan(values, from, to, mode)
  local converter = { from = from, to = to, fields = {}, refusals = {}, skips = {} }
  converter.mode = { head_only = mode and mode.head_only }
  local params, used, tags = values.params, values.used, lent_tags(from, to)
  values.params, values.used = lists.extend(lists.copy(params), tags), {}
  local problem = copy_fields(values, converter, mode or {})
  local function is_used(param)
    return values.used[param.name]
        and param.name ~= "from"
        and lists.by_name(values.params)[param.name] == param
        and param
      or nil
  end
  converter.params, converter.lent = lists.map(params, is_used), lists.map(tags, is_used)
  values.params, values.used = params, used
  return not problem and converter or nil, problem
end

return structs
