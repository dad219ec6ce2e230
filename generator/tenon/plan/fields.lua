-- Plans one field of a struct: how it is converted, or what stands in for it.
local conventions = require("tenon.plan.conventions")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local meanings_planner = require("tenon.plan.meanings")
local own_fields = require("tenon.plan.own_fields")
local types = require("tenon.c.types")

local fields = {}

---The source's field that counts the elements of an array field.
---@param from Member
---@param to Member
---@param source Struct
---@param target Struct
---@return Member?
function fields.counter(from, to, source, target)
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

---@param values Values
---@param from Member
---@param to Member
---@param source Struct
---@param target Struct
---@param mode Mode
---@return FieldCopy? copy
---@return string? problem
function fields.match(values, from, to, source, target, mode)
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
    local value = fields.value(values, to, newer, word, version, source).text
    return { from = from, to = to, conversion = conversion, value = value }
  end
  local fill = newer.change.fill
  if fill and fill ~= "last" then
    fill = fields.value(values, to, newer, "fill", math.max(source.version, target.version)).text
  end
  local conversion, problem = values:plan(
    from.type,
    to.type,
    { updates = mode.updates, is_tested = mode.is_tested, fill = fill }
  )
  local fixed = conversion and conversion.kind ~= "same" and (to.anonymous or to.type.const)
    or to.type.const and to.bits
    or conversion and conversion.converter and (from.type.volatile or to.type.volatile)
  if not conversion and (values.culprit or not tostring(problem):find("^no rule")) then
    values.culprit = values.culprit or newer.at
    return nil, problem
  elseif not conversion or fixed or from.size == 0 or to.size == 0 then
    values.culprit = newer.at
    local message = "'%s' of %s cannot be converted between '%s' and '%s'"
    local old, new = types.spell(older.type), types.spell(newer.type)
    return nil,
      message:format(newer.name, source.lineage.name, old, new) .. meanings_planner.advice(
        from.type,
        to.type,
        newer.name
      )
  elseif conversion.converter and (is_misaligned(from) or is_misaligned(to)) then
    values.culprit = newer.at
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
  local counter = conversion.kind == "array" and fields.counter(from, to, source, target) or nil
  if counter then
    conversion.refusals.out_of_range = true
  end
  return { from = from, to = to, conversion = conversion, counter = counter }
end

---The spec's value for a field that only one side has.
---@param values Values
---@param field Member
---@param is_new boolean as opposed to removed
---@param version integer the newer
---@param from? Struct what the value can use as `from`
---@return Expression
function fields.stand_in(values, field, is_new, version, from)
  local source = is_new and field.origin or assert(field.origin.removal)
  return fields.value(values, field, source, is_new and "default" or "dropped", version, from)
end

---@param values Values
---@param field Member the one that gets the value
---@param source Member|Removal what has the attribute
---@param word string
---@param version integer the newer
---@param from? Struct
---@return Expression
function fields.value(values, field, source, word, version, from)
  local variables = lists.copy({ from = true }, lists.by_name(values.params))
  local site = { version = version, at = source.at }
  local value =
    values.expressions:check(source.change[word] or "0", variables, site, word, field.type)
  local is_literal_array = value.text:find("%]%s*%)%s*{") and types.pointee(field.type)
  if value.text:find("&%s*%b()%s*{") or is_literal_array then
    local message = "the %s of '%s' points to a temporary: point to an object in v%d.c"
    values.expressions.family.scope.diagnostics:error(source.at, message, word, field.name, version)
  end
  for name in value.text:gmatch("%f[%w_]from ?%-> ?([%w_]+)") do
    if from and not conventions.field_names(from)[name] then
      local message = "the %s of '%s' uses from->%s, which v%d does not have"
      local diagnostics = values.expressions.family.scope.diagnostics
      diagnostics:error(source.at, message, word, field.name, name, from.version)
    end
  end
  values.used = lists.copy(values.used, value.uses)
  return value
end

return fields
