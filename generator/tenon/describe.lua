-- Says in words what a version changes, and what a step loses.
local lists = require("tenon.lists")
local slots = require("tenon.resolve.slots")
local types = require("tenon.c.types")

local describe = {}

---A member as C.
---@param member Member
---@return string
function describe.declaration(member)
  return member.is_slot and types.spell(member.type.to, member.name) or types.spell_field(member)
end

---The type as written, so that one which only follows the version number compares equal.
---@param item { type: CType }
---@param earlier { type: CType }
---@param what string
---@return string?
local function type_change(item, earlier, what)
  local old, new = types.spell(earlier.type), types.spell(item.type)
  local same = types.identity(earlier.type) == types.identity(item.type)
  local follows = old:gsub("%d+", "") == new:gsub("%d+", "") and types.class(item.type) ~= "array"
  local number = types.is_integer(types.pointee(item.type) or item.type)
  return not same
      and (number or not follows)
      and ("%s changes from %s to %s"):format(what, old, new)
    or nil
end

---@param slot Member
---@param say fun(sentence?: string)
local function slot_changes(slot, say)
  local position, earlier = {}, slot.previous --[[@as Member]]
  for i, param in ipairs(earlier.params) do
    position[param] = i
  end
  local last, reordered = 0, false
  for _, param in ipairs(slot.params) do
    local old = param.previous
    if old then
      say(
        old.name ~= param.name and ("%s: %s is renamed %s"):format(slot.name, old.name, param.name)
          or nil
      )
      say(type_change(param, old, slot.name .. ": " .. param.name))
      last, reordered = position[old], reordered or position[old] < last
    else
      say(("%s gains %s"):format(slot.name, types.spell(param.type, param.name)))
    end
  end
  for _, param in ipairs(slots.dropped(slot)) do
    say(("%s loses %s"):format(slot.name, types.spell(param.type, param.name)))
  end
  say(reordered and slot.name .. " takes its parameters in another order" or nil)
  say(type_change({ type = slot.returns }, { type = earlier.returns }, slot.name .. ": the result"))
end

---What differs from the version before, a phrase each.
---@param family Family
---@param version Version
---@return string[]
function describe.changes(family, version)
  local phrases = {}
  local function say(phrase)
    phrases[#phrases + 1] = phrase
  end
  for _, lineage in ipairs(family.scope.lineages) do
    local struct = lineage.at_version[version.number]
    local owner = lineage == family.table and "the table" or struct and types.struct_name(struct)
    say(struct and not struct.previous and owner .. " is new" or nil)
    for _, member in ipairs(struct and struct.previous and struct.members or {}) do
      local earlier = member.previous
      if not earlier then
        say(
          ("%s gains %s"):format(owner, member.is_slot and member.name or types.spell_field(member))
        )
      else
        say(
          earlier.name ~= member.name and ("%s is renamed %s"):format(earlier.name, member.name)
            or nil
        )
        say(member.change.after ~= nil and ("%s moves within %s"):format(member.name, owner) or nil)
      end
      if earlier and member.is_slot then
        slot_changes(member, say)
      elseif earlier then
        say(type_change(member, earlier, owner .. ": " .. member.name))
      end
    end
    for _, removal in ipairs(struct and struct.removed or {}) do
      say(("%s loses %s"):format(owner, removal.member.name))
    end
  end
  return phrases
end

---@param converter? Converter
---@param say fun(phrase: string)
local function converter_losses(converter, say)
  local kept = {}
  for _, copy in ipairs(converter and converter.fields or {}) do
    local conversion = copy.conversion
    kept[copy.from or copy] = true
    if not copy.to then
      say(("%s other than %s is refused"):format(copy.from.name, copy.value))
    elseif not copy.from then
      say(("%s is always %s"):format(copy.to.name, copy.value))
    elseif
      conversion.kind == "array"
      and conversion.to.count
      and conversion.to.count < conversion.from.count
    then
      say(("%s with more than %d elements is refused"):format(copy.to.name, conversion.to.count))
    elseif conversion.kind == "integer" and conversion.refusals.out_of_range then
      say(("%s must fit in %s"):format(copy.to.name, types.spell(conversion.to)))
    end
    converter_losses(conversion and conversion.converter, say)
  end
  for _, field in ipairs(converter and converter.from.members or {}) do
    if not kept[field] and not field.is_slot then
      say(field.name .. " is left out")
    end
  end
end

---@param call Call
---@param say fun(phrase: string)
local function call_losses(call, say)
  local name, handled = call.host.name, { [call.single or ""] = true }
  if call.single then
    say(("%s: %s above 1 is refused"):format(name, call.single))
  end
  for _, guard in ipairs(call.guards) do
    say(
      ("%s: %s %s %s is refused"):format(
        name,
        guard.name,
        guard.operator == ">" and "above" or "other than",
        guard.value
      )
    )
    handled[guard.name] = true
  end
  for _, fill in ipairs(call.fills) do
    say(("%s: the output %s is always %s"):format(name, fill.name, fill.value or "zero"))
    handled[fill.name] = true
  end
  for _, argument in ipairs(call.arguments) do
    handled[argument.name] = true
    if argument.kind == "stand_in" then
      say(("%s: the plugin gets %s for %s"):format(name, argument.value, argument.name))
    end
    for _, conversion in ipairs(lists.extend({ argument.inward }, { argument.outward })) do
      if conversion.kind == "integer" and conversion.refusals.out_of_range then
        say(("%s: %s must fit in %s"):format(name, argument.name, types.spell(conversion.to)))
      end
      converter_losses(conversion.converter, say)
    end
  end
  for _, param in ipairs(call.host.params) do
    if not handled[call.names[param]] then
      say(("%s: %s is ignored"):format(name, call.names[param]))
    end
  end
end

local MISSING = {
  null = "%s is NULL",
  unsupported = "%s is refused",
  succeed = "%s succeeds without reaching the plugin",
}

---What a host or a plugin goes without, across one step, a phrase each.
---@param step Step
---@return string[]
function describe.losses(step)
  local phrases, said, reached = {}, {}, {}
  local function say(phrase)
    phrases[#phrases + 1] = not said[phrase] and phrase or nil
    said[phrase] = true
  end
  for _, bridge in ipairs(step.bridges) do
    for _, name in ipairs(lists.extend({ bridge.when }, bridge.needs)) do
      reached[name] = true
    end
    reached[bridge.counterpart and bridge.counterpart.name or ""] = true
    if MISSING[bridge.kind] then
      say(MISSING[bridge.kind]:format(bridge.slot.name))
    elseif bridge.call then
      call_losses(bridge.call, say)
    end
  end
  converter_losses(step.data, say)
  for _, slot in ipairs(step.plugin.members) do
    if slot.is_slot and not reached[slot.name] then
      say(("the host cannot call the plugin's %s"):format(slot.name))
    end
  end
  phrases[#phrases + 1] = step.newer.loses[step.direction]
  return phrases
end

return describe
