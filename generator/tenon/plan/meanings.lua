-- Plans the conversions of numbers that mean something else in the other version.
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local types = require("tenon.c.types")

local planner = {}

---A small function that the steps of a family share.
---@class Helper
---@field kind "test"|"mapping"|"callback"
---@field name string
---@field values? Constant[] test: those that pass
---@field from? "number"|"string" mapping
---@field to? "number"|"string" mapping
---@field cases? { from: MappedValue, to: MappedValue }[] mapping
---@field otherwise? string mapping: the C for any other value, if there is one
---@field type? CType callback: the function's
---@field returns? string callback

---@param family Family
---@param helper Helper
---@return Helper
function planner.share(family, helper)
  local known = lists.by_name(family.helpers)[helper.name]
  family.helpers[#family.helpers + 1] = not known and helper or nil
  return known or helper
end

---The function that says whether two versions both have a value of an enum.
---@param family Family
---@param enum Enum
---@param one integer
---@param other integer
---@return Helper
function planner.test(family, enum, one, other)
  local stem = enum.name:match("%S+$"):gsub("_?v?{N}", ""):gsub("_t$", "")
  local name = ("is_%s_of_v%d_and_v%d"):format(stem, math.min(one, other), math.max(one, other))
  local values = meanings.common_values(enum, one, other)
  return planner.share(family, { kind = "test", name = name, values = values })
end

---@param value? integer
---@param type CType
---@return boolean
local function fits(value, type)
  local entity = types.strip(type).entity
  local bits = types.class(type) == "bool" and 1
    or math.min(8 * entity.size - (entity.signed == false and 0 or 1), 63)
  return value ~= nil and value >> bits == 0
end

---@param family Family
---@param conversion Conversion
---@param mapping Mapping
local function map(family, conversion, mapping)
  local from, to = conversion.from, conversion.to
  local helper = {
    kind = "mapping",
    from = types.is_integer(from) and "number" or "string",
    to = types.is_integer(to) and "number" or "string",
    cases = {},
  }
  helper.name = ("%s_%s_of_v%d_from_v%d"):format(mapping.name, helper.to, to.version, from.version)
  local is_forward = mapping.word == "renumber" and to.version > from.version
    or helper.to == "string"
  local seen, all_fit = {}, true
  for _, pair in ipairs(mapping.pairs) do
    local case = is_forward and { from = pair.number, to = pair.other }
      or { from = pair.other, to = pair.number }
    helper.cases[#helper.cases + 1] = not seen[case.from.value] and case or nil
    seen[case.from.value] = true
    all_fit = all_fit
      and (
        helper.to == "string" or fits(case.to.value --[[@as integer]], to)
      )
  end
  helper.otherwise = mapping["other_" .. helper.to]
  if helper.otherwise and helper.to == "number" then
    local value, problem = family.scope:evaluate(helper.otherwise)
    if not value then
      family.scope.diagnostics:error(mapping.at, "other_number: %s", problem)
    end
    all_fit = all_fit and fits(value, to)
  end
  conversion.kind, conversion.helper = "mapped", planner.share(family, helper)
  conversion.refusals = { out_of_range = not (helper.otherwise and all_fit) or nil }
end

---Completes the conversion of a value that `strings` or `renumber` describes.
---@param family Family
---@param conversion Conversion
---@return boolean applies
function planner.mapped(family, conversion)
  local from, to = conversion.from, conversion.to
  local mapping = to.mapping and to.mapping == from.next_mapping and to.mapping
    or from.mapping and from.mapping == to.next_mapping and from.mapping
  if mapping then
    map(family, conversion, mapping)
  end
  return mapping and true or false
end

---The enum of a number whose values have to be tested on their way from one version to the other.
---@param from CType
---@param to CType
---@return Enum?
function planner.tested_enum(from, to)
  local enum = meanings.guarded_enum(to) or meanings.guarded_enum(from)
  local crosses = from.version and to.version and from.version ~= to.version
  local is_plain = types.is_integer(from)
    and types.is_integer(to)
    and not (from.mapping or to.mapping)
  if enum and crosses and is_plain then
    return not select(2, meanings.common_values(enum, from.version, to.version)) and enum or nil
  end
end

---Keeps from an integer's other side the bits and values that it does not have.
---@param family Family
---@param conversion Conversion
---@param mode Mode
function planner.filter(family, conversion, mode)
  local from, to = conversion.from, conversion.to
  local mask, enum = (from.version > to.version and from or to).mask, planner.tested_enum(from, to)
  conversion.hidden_bits = mask and meanings.unshared_bits(mask, from.version, to.version)
  conversion.updates = conversion.hidden_bits and mode.updates
  if enum and not mode.is_tested then
    conversion.helper = planner.test(family, enum, from.version, to.version)
    conversion.refusals.unsupported = true
  end
  local all_fit = enum ~= nil
  for _, constant in ipairs(enum and meanings.common_values(enum, from.version, to.version) or {}) do
    all_fit = all_fit and fits(constant.value, to)
  end
  conversion.refusals.out_of_range = not all_fit and conversion.refusals.out_of_range or nil
  if
    not (conversion.helper or conversion.hidden_bits)
    and types.identity(from) == types.identity(to)
  then
    conversion.kind = "same"
  end
end

---The end of a message about two types that nothing converts, if a word would.
---@param from CType
---@param to CType
---@param name string
---@return string
function planner.advice(from, to, name)
  local other = types.is_integer(from) and to or types.is_integer(to) and from
  local pointee = other and types.pointee(other)
  local word = pointee and types.is_char(pointee) and "strings"
    or other and types.is_integer(other) and "renumber"
  return word and (' (%s "%s" { ... } can say which value becomes which)'):format(word, name) or ""
end

return planner
