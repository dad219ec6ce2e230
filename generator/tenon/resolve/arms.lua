-- Tagged unions. A field with `when` is an arm: the arms of a struct share their place, and the tag
-- that `chosen_by` names says which one is in use.
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local types = require("tenon.c.types")

local arms = {}

---@param struct Struct
---@return Member[]
function arms.of(struct)
  return lists.map(struct.members, function(member)
    return member.when and member or nil
  end)
end

---`event_t` and `key` give `event_key_v{N}_t`.
---@param lineage Lineage
---@param arm string
---@return string
local function type_name(lineage, arm)
  local pattern = types.pattern(lineage.name:match("%S+$"))
  local name, found = pattern:gsub("_v{N}", "_" .. arm .. "%0", 1)
  return found > 0 and name or pattern .. "_" .. arm
end

---An `arm` is short for a struct and a field of that type.
---@param struct Struct the one that has the arm
---@param arm Declaration
---@return Declaration? struct
---@return Declaration? field
function arms.expand(struct, arm)
  local scope, name = struct.lineage.scope, arm.text
  local earlier = struct.by_name[arm.attributes.was or name]
  local lineage = earlier and earlier.when and scope.types[earlier.template.name]
  local type = lineage and lineage.name or type_name(struct.lineage, name)
  local problem = not name:find("^[%a_][%w_]*$") and "an arm takes only a name, and '%s' is none"
    or earlier and not (lineage and lineage.holder) and "'%s' was declared with field: restate it so"
    or not earlier and not arm.attributes.when and "the arm '%s' needs when = { \"VALUE\" }"
    or not earlier and scope.types[type] and "duplicate '%s': there is or was an arm of that name"
  if problem then
    return scope.diagnostics:error(arm.at, problem, name)
  end
  local is_restated = earlier and earlier.name == name
  return lists.copy(
    arm,
    { word = "struct", text = type, attributes = { doc = arm.attributes.doc } }
  ),
    lists.copy(
      arm,
      { word = "field", text = is_restated and name or type .. " " .. name, items = {} }
    )
end

---The values that choose an arm in this version: those that did before, and those that it adds.
---@param scope Scope
---@param member Member
---@param version integer
local function settle_values(scope, member, version)
  local chosen = meanings.in_version(member.previous and member.previous.when or {}, version)
  for _, name in ipairs(member.change.when or {}) do
    local constant = scope:find("values", name)
    if constant and constant.value then
      chosen[#chosen + 1] = not lists.by_name(chosen)[name] and constant or nil
    else
      local hint = scope.diagnostics:suggest(name, scope.values)
      scope.diagnostics:error(member.at, "when names '%s', which is no enumerator%s", name, hint)
    end
  end
  member.when = chosen
end

---@param struct Struct
---@param list Member[] its arms
local function check_places(struct, list)
  local diagnostics, owners, passed = struct.lineage.scope.diagnostics, {}, 0
  for _, member in ipairs(struct.members) do
    passed = passed + (member.when and 1 or 0)
    if not member.when and struct.keyword == "union" then
      local message =
        "'%s' is in a union that has a tag: add when = { \"VALUE\" } to it, or restate"
      diagnostics:error(member.at, message .. " the union as a struct", member.name)
    elseif not member.when and passed > 0 and passed < #list then
      diagnostics:error(member.at, "'%s' lies between two arms, which share one place", member.name)
    elseif member.when and (member.anonymous or member.width) then
      diagnostics:error(member.at, "an arm needs a name, and cannot be a bit-field")
    end
    for _, constant in ipairs(member.when or {}) do
      local owner = owners[constant.value] or member
      owners[constant.value] = owner
      if owner ~= member then
        diagnostics:error(
          member.at,
          "%s chooses both '%s' and '%s'",
          constant.name,
          owner.name,
          member.name
        )
      end
    end
  end
end

---Completes the arms of a struct, once its version has stated everything.
---@param struct Struct
function arms.settle(struct)
  local scope, list = struct.lineage.scope, arms.of(struct)
  for _, member in ipairs(struct.chosen_by and struct.members or {}) do
    if member.previous and member.previous.name == struct.chosen_by then
      struct.chosen_by = struct.by_name[struct.chosen_by] and struct.chosen_by or member.name
    end
  end
  for _, member in ipairs(list) do
    settle_values(scope, member, struct.version)
  end
  if list[1] and not struct.chosen_by then
    local message =
      '%s has arms: add chosen_by = "..." to it, with the field or parameter that is its tag'
    scope.diagnostics:error(list[1].at, message, struct.lineage.name)
  elseif list[1] then
    check_places(struct, list)
  elseif struct.chosen_by and not struct.previous then
    local message = "%s has chosen_by, and no arm or field with when"
    scope.diagnostics:error(struct.lineage.at, message, struct.lineage.name)
  end
end

return arms
