-- Decides what a slot's caller takes, and where each version's parameters come from. An argument
-- keeps the name and type that it had first, so a new version never stops a suite from compiling.
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local types = require("tenon.c.types")

---A member of a caller's struct of arguments.
---@class CallerArgument
---@field names string[] one for each name that the parameter has had
---@field type CType the parameter's, in the first version that has it
---@field array? CallerArgument for a scalar that later versions take an array of
---@field scalar? CallerArgument the reverse
---@field default? { text: string, type: CType } what a host passes that has no such parameter
---@field is_optional boolean to leave it out is not to give 0

---The versions in which a slot has one name and one signature.
---@class CallerCase
---@field versions Version[]
---@field slot Member

---@class Caller
---@field name string
---@field arguments CallerArgument[]
---@field argument_of table<Parameter, CallerArgument>
---@field cases CallerCase[]
---@field slots table<Version, Member>

local callers = {}

---Types of one sort convert to each other with a cast.
---@param type CType
---@return string
function callers.sort(type)
  local class = types.class(type)
  if types.is_integer(type) or class == "float" then
    return "number"
  end
  return class == "pointer" and class or types.identity(type, true)
end

---Whether a parameter is an array of what another type is one of.
---@param array CType
---@param scalar CType
---@return boolean
function callers.holds(array, scalar)
  local element = types.pointee(array)
  local sort = callers.sort(scalar)
  if not element or callers.sort(element) ~= sort or (sort ~= "number" and sort ~= "pointer") then
    return false
  end
  return sort == "number" or types.identity(element, true) == types.identity(scalar, true)
end

---Whether an expression uses nothing but constants, types and these variables. One that calls an
---adapter's C does not.
---@param family Family
---@param expression string
---@param variables table<string, any>
---@return boolean
function callers.can_evaluate(family, expression, variables)
  local bare = expression:gsub('"[^"]*"', ""):gsub("%.%s*[%a_][%w_]*", ""):gsub("%->%s*[%w_]+", "")
  for name in bare:gmatch("%f[%w_][%a_][%w_]*") do
    local is_standard = name == "NULL"
      or name:find("^%u[%u%d_]*_M[AI][XN]$")
      or parser.is_keyword(name)
    local is_declared = family.scope:find("values", name) or family.scope:find_type(name)
    if not (variables[name] or is_standard or is_declared) then
      return false
    end
  end
  return true
end

---@param caller Caller
---@param name string
---@return CallerArgument?
local function argument_named(caller, name)
  return lists.map(caller.arguments, function(argument)
    return lists.set(argument.names)[name] and argument or nil
  end)[1]
end

---@param caller Caller
---@param version Version
---@param param Parameter
---@return CallerArgument
local function argument_for(caller, version, param)
  local namesake = argument_named(caller, param.name)
  local earlier = caller.argument_of[param.previous] or namesake
  local becomes_array = earlier and param.length and callers.holds(param.type, earlier.type)
  local same_sort = earlier and callers.sort(earlier.type) == callers.sort(param.type)
  if earlier and not becomes_array and (same_sort or callers.holds(earlier.type, param.type)) then
    earlier.names[#earlier.names + 1] = not namesake and param.name or nil
    return earlier
  elseif earlier and becomes_array and earlier.array then
    return earlier.array
  end
  local suffix = not namesake and "" or becomes_array and "_array" or "_v" .. version.number
  local argument = { names = { param.name .. suffix }, type = param.type, is_optional = false }
  if becomes_array then
    argument.scalar, earlier.array = earlier, argument
  end
  table.insert(caller.arguments, argument)
  return argument
end

---@param argument? CallerArgument
---@param values any a slot's `default` or `dropped`
---@param param Parameter
---@param version Version
local function note_default(argument, values, param, version)
  local value = type(values) == "table" and values[param.name]
  local sort = callers.sort(param.type)
  if argument and (sort == "number" or sort == "pointer") then
    argument.default = argument.default
      or value and { text = types.at_version(value, version.number), type = param.type }
      or nil
    argument.is_optional = argument.is_optional or argument.default ~= nil or param.flow == "out"
  end
end

---@param slot Member
---@return string
local function signature_of(slot)
  local params = lists.map(slot.params, function(param)
    return ("%s %s %s"):format(param.name, param.flow, param.length)
  end)
  return ("%s %s %s"):format(slot.name, types.identity(slot.type), table.concat(params, ","))
end

---@param caller Caller
---@param version Version
---@param slot Member
local function add_version(caller, version, slot)
  for _, param in ipairs(slot.previous and slot.previous.params or {}) do
    note_default(caller.argument_of[param], slot.change.dropped, param, version)
  end
  for _, param in ipairs(slot.params) do
    caller.argument_of[param] = argument_for(caller, version, param)
    note_default(caller.argument_of[param], slot.change.default, param, version)
  end
  local last = caller.cases[#caller.cases]
  if last and signature_of(last.slot) == signature_of(slot) then
    table.insert(last.versions, version)
  else
    table.insert(caller.cases, { versions = { version }, slot = slot })
  end
  caller.slots[version] = slot
end

---A caller for each name that a slot has in any version. It follows a `was` both ways.
---@param family Family
---@return Caller[]
function callers.of(family)
  local list, origin_of = {}, {}
  for _, version in ipairs(family.versions) do
    for _, member in ipairs(version.members) do
      if member.is_slot and not origin_of[member.name] then
        origin_of[member.name] = member.origin
        table.insert(
          list,
          { name = member.name, arguments = {}, argument_of = {}, cases = {}, slots = {} }
        )
      end
    end
  end
  for _, caller in ipairs(list) do
    for _, version in ipairs(family.versions) do
      local slot = lists.map(version.members, function(member)
        return member.origin == origin_of[caller.name] and member or nil
      end)[1] or version.table.by_name[caller.name]
      if slot and slot.is_slot then
        add_version(caller, version, slot)
      end
    end
  end
  return list
end

return callers
