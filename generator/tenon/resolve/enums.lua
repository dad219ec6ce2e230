-- Gives enumerators their values. Each value holds for all versions.
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")

local enums = {}

---@param scope Scope
---@param enumerator Enumerator
---@param implied integer its value if it has no expression
---@param at Position
---@return integer
local function value_of(scope, enumerator, implied, at)
  ---@type integer?, string?
  local value, problem = implied, nil
  if enumerator.expression then
    value, problem = scope:evaluate(enumerator.expression)
  end
  if not value or value < -0x80000000 or value > 0xffffffff then
    problem = problem or "it does not fit in 32 bits"
    scope.diagnostics:error(at, "the value of %s: %s", enumerator.name, problem)
  end
  return value or 0
end

---A list of new names continues the enum. One that repeats an earlier name was pasted from a
---header, so it is numbered as C numbers it.
---@param scope Scope
---@param enum Enum
---@param list Enumerator[]
---@param site Site
function enums.state(scope, enum, list, site)
  local known, listed, owners, implied, at = {}, {}, {}, 0, site.at
  for _, constant in ipairs(enum.enumerators) do
    known[constant.name], owners[constant.value], implied = constant, constant, constant.value + 1
  end
  for _, enumerator in ipairs(list) do
    listed[enumerator.name], implied = true, known[enumerator.name] and 0 or implied
  end
  for _, enumerator in ipairs(list) do
    local name, value = enumerator.name, value_of(scope, enumerator, implied, at)
    local earlier, owner = known[name], owners[value]
    if earlier and earlier.value ~= value then
      local message = "%s is %d so far, and C makes it %d here. A value holds for all versions: if"
        .. " it really moves, give the new one another name, and renumber whatever carries it"
      scope.diagnostics:error(at, message, name, earlier.value, value)
    elseif not earlier and not enumerator.expression and owner and not listed[owner.name] then
      local message = 'C makes %s %d here, which is %s so far. If both mean the same, write "%s = %s";'
        .. " if not, renumber whatever carries it"
      scope.diagnostics:error(at, message, name, value, owner.name, name, owner.name)
    end
    local constant = { name = name, value = value, since = site.version, at = at }
    if not earlier and scope:add("values", name, constant) then
      table.insert(enum.enumerators, constant)
    end
    implied = value + 1
  end
end

---The header keeps the names, since older versions have them.
---@param scope Scope
---@param enum Enum
---@param names string[]
---@param site Site
function enums.remove(scope, enum, names, site)
  local known = lists.by_name(meanings.in_version(enum.enumerators, site.version - 1))
  for _, name in ipairs(names) do
    if known[name] then
      known[name].removed_in = site.version
    else
      local message = "removed names '%s', which %s does not have in the version before%s"
      scope.diagnostics:error(
        site.at,
        message,
        name,
        enum.name,
        scope.diagnostics:suggest(name, known)
      )
    end
  end
  if not enum.missing then
    local message =
      'an older side can still give what %s loses: add missing = "unsupported" to refuse'
    scope.diagnostics:error(site.at, message .. ' such a call, or "succeed" to drop it', enum.name)
  end
end

return enums
