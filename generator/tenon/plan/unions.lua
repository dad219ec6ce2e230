-- Plans the conversion of a tagged union: for each value of the tag, which arm becomes which.
local arms = require("tenon.resolve.arms")
local fields = require("tenon.plan.fields")
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local meanings_planner = require("tenon.plan.meanings")
local types = require("tenon.c.types")

local unions = {}

---@class Choice
---@field tag Member|Parameter the source's field, or a parameter of the converter
---@field own_tag? Member the target's field, if the tag is in the struct
---@field cases Case[]
---@field is_tested boolean no other value of the tag gets this far

---@class Case
---@field values Constant[]
---@field copy? FieldCopy nil if the target has no arm for these
---@field afresh? FieldCopy what replaces an update if the tag has changed

---The field of `struct` that is the same as another version's.
---@param struct Struct
---@param field Member
---@return Member?
local function same_field(struct, field)
  return lists.map(struct.members, function(member)
    return member.origin == field.origin and member or nil
  end)[1]
end

---@param values Values
---@param from Struct
---@param to Struct
---@return (Member|Parameter)? tag
---@return (Member|string)? own_tag or else the problem
local function find_tag(values, from, to)
  local newer = from.version > to.version and from or to
  local name, owner = newer.chosen_by, newer.lineage.name
  local field = newer.by_name[name]
  local tag, own_tag = lists.by_name(values.params)[name], nil
  if field then
    tag, own_tag = same_field(from, field), same_field(to, field)
  end
  if not tag or field and not own_tag then
    local message = "%s is chosen by '%s', which here is no field of it or of the struct that holds it,"
      .. " and no parameter, in both versions"
    return nil, message:format(owner, name)
  elseif not types.is_integer(tag.type) or tag.type.mask then
    return nil, ("the tag '%s' of %s is not one number"):format(name, owner)
  elseif not meanings.enum_of(tag.type) then
    return nil,
      ("say which values the tag '%s' of %s has, with values = \"its enum\""):format(name, owner)
  elseif tag.type[tag.type.version == newer.version and "mapping" or "next_mapping"] then
    return nil, ("the tag '%s' of %s is renumbered"):format(name, owner)
  end
  return tag, own_tag
end

---@param struct Struct
---@return table<integer, Member>
local function arms_by_value(struct)
  local index = {}
  for _, arm in ipairs(arms.of(struct)) do
    for _, constant in ipairs(arm.when) do
      index[constant.value] = arm
    end
  end
  return index
end

---An arm may not reach a version that cannot tell which one it is.
---@param enum Enum
---@param struct Struct
---@param other integer the version on the other side
local function check_values(enum, struct, other)
  local diagnostics = struct.lineage.scope.diagnostics
  local known = meanings.by_value(meanings.in_version(enum.enumerators, other))
  for _, arm in ipairs(arms.of(struct)) do
    for _, constant in ipairs(arm.when) do
      if not lists.by_name(enum.enumerators)[constant.name] then
        diagnostics:error(
          arm.at,
          "when names %s, which is no value of %s",
          constant.name,
          enum.name
        )
      elseif not (known[constant.value] or enum.missing) then
        local message = "v%d has no %s, and so cannot be given '%s': add missing = \"unsupported\" to"
          .. ' the enum %s to refuse such a call, or "succeed" to drop it'
        diagnostics:error(arm.at, message, other, constant.name, arm.name, enum.name)
      end
    end
  end
end

---An arm for a value that has none, or another one, in the source.
---@param values Values
---@param arm Member the target's
---@param constant Constant
---@param from Struct
---@param to Struct
---@return FieldCopy
local function invent(values, arm, constant, from, to)
  local is_new = to.version > from.version
  local removal = arm.origin.removal
  local source = is_new and arm or removal and removal.version == from.version and removal or arm
  local word = is_new and "default" or "dropped"
  if not source.change[word] then
    local message = "%s chooses '%s' in v%d and not in v%d: add %s = \"...\" to that arm"
    local diagnostics = to.lineage.scope.diagnostics
    diagnostics:error(source.at, message, constant.name, arm.name, to.version, from.version, word)
  end
  local version = math.max(from.version, to.version)
  return { to = arm, value = fields.value(values, arm, source, word, version, from).text }
end

---@param values Values
---@param converter Converter
---@param mode Mode
---@return Choice? choice
---@return string? problem
function unions.plan(values, converter, mode)
  local from, to, family = converter.from, converter.to, values.expressions.family
  local tag, own_tag = find_tag(values, from, to)
  if not tag then
    return nil, own_tag --[[@as string]]
  end
  ---@cast own_tag Member?
  local enum = meanings.enum_of(tag.type) --[[@as Enum]]
  local is_own_enum = enum.scope == from.lineage.scope
  local one, other = from.version, to.version
  if is_own_enum then
    check_values(enum, from, other)
  end
  if not (is_own_enum and enum.missing) then
    one = math.maxinteger - 1
    other = one
  end
  local can_skip = own_tag and mode.is_argument or not own_tag and not tag.field
  local choice = { tag = tag, own_tag = own_tag, cases = {}, is_tested = false }
  if can_skip and is_own_enum and enum.missing == "succeed" then
    local helper = meanings_planner.test(family, enum, one, other)
    table.insert(converter.skips, { subject = tag, is_field = own_tag ~= nil, helper = helper })
    choice.is_tested = true
  end

  local sources, targets, cases = arms_by_value(from), arms_by_value(to), {}
  for _, constant in ipairs((meanings.common_values(enum, one, other))) do
    local source, target = sources[constant.value], targets[constant.value]
    source = source and target and source.origin == target.origin and source or nil
    local key = ("%p %p"):format(source, target)
    if not cases[key] then
      local case, problem = { values = {} }, nil
      if source and target then
        case.copy, problem =
          fields.match(values, source, target, from, to, { updates = mode.updates })
        local inner = case.copy and case.copy.conversion.converter
        if inner and inner.mode.updates and tag.field then
          problem = ("the plugin may change the tag '%s', which is outside %s"):format(
            tag.name,
            to.lineage.name
          )
        elseif inner and inner.mode.updates and own_tag then
          case.afresh, problem = fields.match(values, source, target, from, to, {})
        end
      elseif target and not (mode.updates and not own_tag and not tag.field) then
        case.copy = invent(values, target, constant, from, to)
      end
      if problem then
        return nil, problem
      end
      cases[key] = case
      table.insert(choice.cases, case)
    end
    table.insert(cases[key].values, constant)
  end
  return choice
end

return unions
