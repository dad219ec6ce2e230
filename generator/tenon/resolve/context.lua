-- The word `context`: a version in which one slot makes a context that the others take.
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local slots = require("tenon.resolve.slots")
local types = require("tenon.c.types")

local context = {}

---@class Context
---@field name string of the parameter
---@field prefix string of the generated functions that keep it
---@field type CType
---@field opener Member
---@field closer Member
---@field held? Held
---@field at Position

---A parameter that the opener gains, and that other slots lose.
---@class Held
---@field name string
---@field type CType of the value
---@field is_pointer boolean the parameter points to the value
---@field unset string the value where a host gives none
---@field losers table<Member, boolean>

---@param slot Member
---@param word "default"|"dropped"
---@param name string
---@param value string
local function supply(slot, word, name, value)
  slot.change[word] = lists.copy({ [name] = value }, slot.change[word])
end

---Whether all of a value's bytes count, so that two can be compared as bytes.
---@param type CType
---@return boolean
local function is_dense(type)
  local struct, size = types.struct(type), layout.of(type)
  local used = 0
  for _, field in ipairs(struct and struct.members or {}) do
    used = used + (is_dense(field.type) and field.size or 0)
  end
  return size ~= nil
    and (struct and used == size or types.is_integer(type) or types.pointee(type) ~= nil)
end

---@param version Version
---@param opener Member
---@param holds table<string, string>
---@return Held? held
---@return string? problem
local function read_held(version, opener, holds)
  local name, second = table.unpack(lists.keys(holds))
  local param = lists.by_name(slots.added(opener))[name]
  if second or not param or param.flow ~= "in" then
    return nil, ("holds takes one input that %s gains"):format(opener.name)
  end
  local pointee = types.pointee(param.type)
  local held = { name = name, is_pointer = pointee ~= nil, unset = holds[name], losers = {} }
  held.type = types.unqualified(pointee or param.type)
  if param.length or types.is_char(held.type) or not is_dense(held.type) then
    return nil,
      ("'%s' has to be one number or one struct with no padding, or else needs adapters"):format(
        name
      )
  end
  for _, slot in ipairs(version.members) do
    local lost = slot.is_slot and lists.by_name(slots.dropped(slot))[name]
    if lost and types.identity(lost.type, true) ~= types.identity(param.type, true) then
      return nil, ("'%s' has another type in %s than in %s"):format(name, slot.name, opener.name)
    end
    held.losers[slot] = lost and true or nil
  end
  return held
end

---@param found Context
---@return string? problem
local function check_slots(found)
  local opener, closer = found.opener, found.closer
  for _, param in ipairs(lists.extend(lists.copy(opener.params), opener.previous.params)) do
    if param.flow ~= "in" and param.name ~= found.name then
      local message = "%s does not always reach the plugin, so its output '%s' needs adapters"
      return message:format(opener.name, param.name)
    end
  end
  local only = #closer.params == 1 and closer.params[1]
  if not (only and only.name == found.name) or closer.previous and closer.previous.params[1] then
    return ("%s has to take '%s' alone, and nothing in the version before"):format(
      closer.name,
      found.name
    )
  end
  for _, slot in ipairs { opener, closer } do
    if slot.change.up or slot.change.down then
      return ("the context serves %s, so that takes no adapter"):format(slot.name)
    end
  end
end

---@param version Version
---@param declaration Declaration
---@return Context? found
---@return string? problem
local function read(version, declaration)
  local name, attributes, by_name = declaration.text, declaration.attributes, version.table.by_name
  local opener, closer = by_name[attributes.opened_by], by_name[attributes.closed_by]
  if not (opener and opener.is_slot and opener.previous and closer and closer.is_slot) then
    return nil,
      'a context needs opened_by = "slot", for one that the version before has too, and closed_by = "slot"'
  end
  local output = lists.by_name(slots.added(opener))[name]
  local type = output and output.flow == "out" and types.pointee(output.type)
  if not (type and types.pointee(type)) then
    return nil,
      ("%s has to gain '%s', a pointer to a pointer, and list it in out"):format(opener.name, name)
  end
  output.single = true
  local found = { name = name, type = type, opener = opener, closer = closer, at = declaration.at }
  found.prefix = ("v%d_%s"):format(version.number, name)
  local problem = check_slots(found)
  if attributes.holds and not problem then
    found.held, problem = read_held(version, opener, attributes.holds)
  end
  return not problem and found or nil, problem
end

---Gives the parameters that a context is about their `default` and `dropped`.
---@param version Version
---@param found Context
local function supply_all(version, found)
  local name, held, prefix = found.name, found.held, found.prefix
  local star, ampersand = "*", "&"
  if held and held.is_pointer then
    star, ampersand = "", ""
  end
  for _, slot in ipairs(version.members) do
    local loses = held and held.losers[slot]
    if slot == found.opener then
      supply(slot, "default", name, ("&%s_state(ladder)->all.opening->context"):format(prefix))
    elseif slot.is_slot and slot.previous and lists.by_name(slots.added(slot))[name] then
      local key = held and loses and ampersand .. held.name or "NULL"
      supply(slot, "default", name, ("%s_for(ladder, %s)"):format(prefix, key))
    end
    if held and slot == found.opener then
      supply(slot, "default", held.name, ("%s%s_new_%s(ladder)"):format(star, prefix, held.name))
    elseif held and loses and lists.by_name(slot.params)[name] then
      supply(
        slot,
        "dropped",
        held.name,
        ("%s%s_%s(ladder, %s)"):format(star, prefix, held.name, name)
      )
    end
  end
end

---@param diagnostics Diagnostics
---@param version Version with its slots bound
---@param list Declaration[] its uses of the word
function context.resolve(diagnostics, version, list)
  if list[2] then
    diagnostics:error(list[2].at, "duplicate context: a version has one at most")
  end
  local found, problem = nil, nil
  if list[1] then
    found, problem = read(version, list[1])
  end
  if found then
    version.context = found
    supply_all(version, found)
  elseif problem then
    diagnostics:error(list[1].at, "%s", problem)
  end
end

return context
