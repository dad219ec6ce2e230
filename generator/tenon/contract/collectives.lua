-- The words of a contract that say where a call has the facts about a communicator, a collective or
-- a transfer between two ranks. docs/contracts.md has their rules.
local lists = require("tenon.lists")
local shapes = require("tenon.shapes")
local types = require("tenon.c.types")

local collectives = {}

-- The facts that each word takes, and those that a report cannot do without.
local SHARED = { "id", "rank", "operation", "count", "type", "replayed" }
local FACTS = {
  communicator = { "id", "rank", "size" },
  collective = lists.extend({ "number", "root" }, SHARED),
  transfer = lists.extend({ "peer" }, SHARED),
}
local NEEDED = { communicator = {}, collective = { "operation" }, transfer = { "operation" } }
local MAY_BE_TEXT = { operation = true, type = true }

---@type table<string, Word>
collectives.words = {}
for word, facts in pairs(FACTS) do
  local attributes = { within = shapes.text }
  for _, fact in ipairs(facts) do
    attributes[fact] = shapes.name
  end
  if word ~= "communicator" then
    attributes.early, attributes.type_prefix = shapes.flag, shapes.text
  end
  attributes.send = word == "transfer" and shapes.text or nil
  collectives.words[word] = { attributes = attributes }
end

---An argument, or a field of the struct that it points to.
---@class Place
---@field param integer from 0
---@field offset? integer for a field
---@field type CType
---@field as? DescribedType the same, once the family is described

---@class Event
---@field kind string the word
---@field attributes table<string, any>
---@field places table<string, Place> by fact; "tag" has to hold `when`
---@field when? integer

---A struct on the way to an event's facts.
---@class Level
---@field struct Struct
---@field param integer
---@field offset integer

---@param struct Struct
---@param name string
---@return Member?
local function field_of(struct, name)
  for _, member in ipairs(struct.members) do
    if member.name == name or member.origin and member.origin.name == name then
      return member
    end
  end
end

---@param call TracedCall
---@param name string
---@return integer? index from 0
local function index_of(call, name)
  for i, argument in ipairs(call.arguments) do
    if argument == call.by_name[name] and argument.flow == "in" then
      return i - 1
    end
  end
end

---A name is looked for in the innermost struct first, and last among the parameters.
---@param call TracedCall
---@param levels Level[]
---@param name string
---@return Place?
local function find(call, levels, name)
  for i = #levels, 1, -1 do
    local field = field_of(levels[i].struct, name)
    if field and field.offset and not field.when then
      return { param = levels[i].param, offset = levels[i].offset + field.offset, type = field.type }
    end
  end
  local index = index_of(call, name)
  return index and { param = index, type = call.arguments[index + 1].type }
end

---Follows `within`, such as "descriptor.arm". Gives nothing if this version lacks it.
---@param call TracedCall
---@param within? string
---@return Level[]? levels
---@return Place? tag of the arm that it passes through
---@return Constant[]? when
local function descend(call, within)
  local levels, tag, when = {}, nil, nil
  for name in (within or ""):gmatch("[^.]+") do
    local outer = levels[#levels]
    local index = not outer and index_of(call, name)
    local field = outer and field_of(outer.struct, name)
    local type = index and types.pointee(call.arguments[index + 1].type) or field and field.type
    local struct = type and types.struct(type)
    if not struct then
      return nil
    elseif field and field.when then
      tag, when = find(call, levels, outer.struct.chosen_by), field.when
    end
    local offset = field and outer.offset + field.offset or 0
    table.insert(levels, { struct = struct, param = index or outer.param, offset = offset })
  end
  return levels, tag, when
end

---@param fact string
---@param type CType
---@return boolean
local function suits(fact, type)
  local pointee = MAY_BE_TEXT[fact] and types.pointee(type)
  return types.is_integer(type) or pointee and types.is_char(pointee) or false
end

---@param diagnostics Diagnostics
---@param declaration Declaration
---@param found table<string, boolean> the attributes that some version has
local function report_missing(diagnostics, declaration, found)
  local word, given, at = declaration.word, declaration.attributes, declaration.at
  if not found.within then
    local message = "within names '%s', which is no struct that %s is given"
    return diagnostics:error(at, message, given.within, declaration.text)
  end
  local needed = lists.copy(NEEDED[word])
  lists.extend(needed, word == "transfer" and not given.early and { "peer", "send" } or {})
  for _, attribute in ipairs(needed) do
    if not given[attribute] then
      diagnostics:error(at, "a %s needs `%s`", word, attribute)
    end
  end
  for _, fact in ipairs(FACTS[word]) do
    if given[fact] and not found[fact] then
      local message = "%s names '%s', which is no %s that %s is given"
      local expected = MAY_BE_TEXT[fact] and "string or integer" or "integer"
      diagnostics:error(at, message, fact, given[fact], expected, declaration.text)
    end
  end
end

---@param call TracedCall
---@param role string
---@return boolean
local function has_handle(call, role)
  for _, argument in ipairs(call.arguments) do
    if argument.roles[role] and not argument.kinds[1].is_request then
      return true
    end
  end
  return false
end

---Adds an event to each version of the slot. It runs once the handles are known.
---@param resolver ContractResolver
---@param declaration Declaration
function collectives.declare(resolver, declaration)
  local word, given, found = declaration.word, declaration.attributes, {}
  local calls = resolver:calls_named(declaration.at, declaration.text)
  for _, call in ipairs(calls) do
    if not has_handle(call, word == "communicator" and "CREATES" or "USES") then
      local verb = word == "communicator" and "create" or "take"
      local message = "%s has to %s a handle, which stands for the communicator"
      return resolver.diagnostics:error(declaration.at, message, call.name, verb)
    end
    local levels, tag, when = descend(call, given.within)
    local places = { tag = tag }
    for _, fact in ipairs(levels and FACTS[word] or {}) do
      local place = given[fact] and find(call, levels --[[@as Level[] ]], given[fact])
      places[fact] = place and suits(fact, place.type) and place or nil
      found[fact] = found[fact] or places[fact] ~= nil
    end
    found.within = found.within or levels ~= nil
    for _, constant in ipairs(levels and (when or { {} }) or {}) do
      local event = { kind = word, attributes = given, places = places, when = constant.value }
      table.insert(call.events, event)
    end
  end
  if calls[1] then
    report_missing(resolver.diagnostics, declaration, found)
  end
end

return collectives
