-- Says in words what a version changes, and what a step loses.
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local slots = require("tenon.resolve.slots")
local types = require("tenon.c.types")

local describe = {}

---A member as C.
---@param member Member
---@return string
function describe.declaration(member)
  return member.is_slot and types.spell(member.type.to, member.name) or types.spell_field(member)
end

---When an arm is in use.
---@param arm Member
---@return string
function describe.choice(arm)
  local names = lists.map(arm.when, function(constant)
    return constant.name
  end)
  return names[1] and ("For %s."):format(table.concat(names, ", ")) or "Not in use."
end

---The type as written, so that one which only follows the version number compares equal.
---@param item { type: CType, bits?: integer }
---@param earlier { type: CType, bits?: integer }
---@param what string
---@return string?
local function type_change(item, earlier, what)
  local old, new = types.spell(earlier.type), types.spell(item.type)
  local same = types.identity(earlier.type) == types.identity(item.type)
  if same or earlier.bits ~= item.bits then
    old = types.spell_field { type = earlier.type, bits = earlier.bits }
    new = types.spell_field { type = item.type, bits = item.bits }
    same = types.fields_identity { { type = earlier.type, bits = earlier.bits } }
      == types.fields_identity { { type = item.type, bits = item.bits } }
    return not same and ("%s changes from %s to %s"):format(what, old, new) or nil
  end
  local follows = old:gsub("%d+", "") == new:gsub("%d+", "") and types.class(item.type) ~= "array"
  local number = types.is_integer(types.pointee(item.type) or item.type)
  return (number or not follows) and ("%s changes from %s to %s"):format(what, old, new) or nil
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
---@param older? Version the one that its structs follow, if not the one before
---@return string[]
function describe.changes(family, version, older)
  older = older or assert(version.previous)
  local phrases = {}
  local function say(phrase)
    phrases[#phrases + 1] = phrase
  end
  for _, enum in ipairs(family.scope.enums) do
    local name = types.at_version(enum.name, version.number)
    local kept = lists.by_name(meanings.in_version(enum.enumerators, version.number))
    for _, constant in ipairs(meanings.in_version(enum.enumerators, older.number)) do
      say(not kept[constant.name] and ("%s loses %s"):format(name, constant.name) or nil)
    end
  end
  for _, lineage in ipairs(family.scope.lineages) do
    local struct = lineage.at_version[version.number]
    local owner = lineage == family.table and "the table" or struct and types.struct_name(struct)
    say(struct and not (struct.previous or lineage.holder) and owner .. " is new" or nil)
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

local converter_losses

---@param conversion? Conversion
---@param what string the value's name
---@param say fun(phrase: string)
---@param bits? integer the width of the field that receives it
local function conversion_losses(conversion, what, say, bits)
  if not conversion then
    return
  elseif conversion.kind == "array" then
    local room = types.strip(conversion.to).count
    if room < types.strip(conversion.from).count then
      local fate = conversion.fill and "%s is cut to %d elements"
        or "%s with more than %d elements is refused"
      say(fate:format(what, room))
    end
    return conversion_losses(conversion.element, "each element of " .. what, say)
  elseif conversion.kind == "integer" and conversion.refusals.out_of_range then
    local room = bits and bits .. (bits == 1 and " bit" or " bits") or types.spell(conversion.to)
    say(("%s must fit in %s"):format(what, room))
  end
  if conversion.hidden_bits then
    say(("%s never has %s"):format(what, conversion.hidden_bits))
  end
  if conversion.kind == "mapped" then
    say(("%s with no counterpart is %s"):format(what, conversion.helper.otherwise or "refused"))
  elseif conversion.helper then
    say(("%s is refused unless both versions have its value"):format(what))
  end
  converter_losses(conversion.converter, say)
end

---@param converter? Converter
---@param say fun(phrase: string)
function converter_losses(converter, say)
  local kept = {}
  local copies = lists.copy(converter and converter.fields or {})
  for _, case in ipairs(converter and converter.choice and converter.choice.cases or {}) do
    copies[#copies + 1] = case.copy
  end
  for _, copy in ipairs(copies) do
    kept[copy.from or copy] = true
    if not copy.to then
      say(("%s other than %s is refused"):format(copy.from.name, copy.value))
    elseif not copy.from then
      say(("%s is always %s"):format(copy.to.name, copy.value))
    else
      conversion_losses(copy.conversion, copy.to.name, say, copy.to.bits)
    end
  end
  for _, field in ipairs(converter and converter.from.members or {}) do
    if not kept[field] and not field.is_slot then
      say(field.name .. " is left out")
    end
  end
end

---@param call Call
---@param say fun(phrase: string)
---@param unknown fun(code: string) for C that the spec supplies, and that may lose anything
---@param carried table<string, boolean> the parameters that a context sees to
local function call_losses(call, say, unknown, carried)
  local name, handled = call.host.name, lists.copy(carried, { [call.single or ""] = true })
  handled[call.wait and call.wait.request or ""] = true
  if call.single then
    say(("%s: %s above 1 is refused"):format(name, call.single))
  end
  for _, skip in ipairs(call.skips) do
    say(("%s does not reach the plugin unless both versions have its %s"):format(name, skip.place))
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
    if not handled[fill.name] then
      say(("%s: the output %s is always %s"):format(name, fill.name, fill.value or "zero"))
    end
    handled[fill.name] = true
  end
  for _, argument in ipairs(call.arguments) do
    local kind = not handled[argument.name] and argument.kind
    handled[argument.name] = true
    if argument.kept and argument.kind == "pointer" then
      say(
        ("%s: the plugin keeps a copy of %s, which misses later changes"):format(
          name,
          argument.name
        )
      )
    end
    if argument.hidden_bits then
      say(("%s: %s comes back without %s"):format(name, argument.name, argument.hidden_bits))
    end
    local tail = argument.tail or {}
    for _, conversion in ipairs { tail.inward, tail.outward } do
      conversion_losses(conversion, "each element of " .. tail.source.name, say)
    end
    if kind == "stand_in" then
      local value = argument.value:gsub("^do_nothing_%d+$", "a callback that does nothing")
      say(("%s: the plugin gets %s for %s"):format(name, value, argument.name))
    elseif kind == "scratch" then
      say(("%s: the plugin's output %s is left out"):format(name, argument.name))
    elseif argument.kind == "expression" and not argument.never_null then
      unknown("the conversion of " .. argument.name)
    end
    conversion_losses(argument.inward, name .. ": " .. argument.name, say)
    conversion_losses(argument.outward, name .. ": " .. argument.name, say)
  end
  conversion_losses(call.result, name .. ": the result", say)
  if types.class(call.plugin.returns) == "void" and types.class(call.host.returns) ~= "void" then
    say(("%s: the result does not come from the plugin"):format(name))
  elseif
    types.class(call.host.returns) == "void" and types.class(call.plugin.returns) ~= "void"
  then
    say(("%s: the plugin's result is left out"):format(name))
  end
  for _, param in ipairs(call.host.params) do
    if not handled[call.names[param]] then
      say(("%s: %s is ignored"):format(name, call.names[param]))
    end
  end
end

---@param context Context
---@param direction "up"|"down"
---@return string
local function context_loss(context, direction)
  local opener, closer = context.opener.name, context.closer
  if direction == "up" then
    local once = closer.previous and ""
      or (", and %s reaches it only while none is open"):format(opener)
    return "the plugin cannot tell one context from another" .. once
  end
  return ("one context%s serves every %s, until %s"):format(
    context.held and " for each value of " .. context.held.name or "",
    opener,
    closer.previous and "the last " .. closer.previous.name or "unloading"
  )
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
  local declared = step.newer.loses[step.direction]
  local function unknown(code)
    if not declared then
      local message = "what %s loses is not known, as v%d has no loses = { %s = ... }"
      say(message:format(code, step.newer.number, step.direction))
    end
  end
  local context, carried = step.newer.context, {}
  if context then
    carried = lists.set { context.name, context.held and context.held.name }
    reached[context.closer.name] = true
    say(context_loss(context, step.direction))
  end
  for _, bridge in ipairs(step.bridges) do
    for _, name in ipairs(lists.extend({ bridge.when }, bridge.needs)) do
      reached[name] = true
    end
    reached[bridge.counterpart and bridge.counterpart.name or ""] = true
    if bridge.adapter and not bridge.role then
      unknown(("the adapter for %s"):format(bridge.slot.name))
    end
    local generated = bridge.otherwise or bridge.generated or bridge
    if MISSING[generated.kind] then
      local condition = bridge.when and (" if the plugin has no %s"):format(bridge.when) or ""
      say(MISSING[generated.kind]:format(bridge.slot.name) .. condition)
    elseif generated.call then
      call_losses(generated.call, say, unknown, carried)
    end
  end
  converter_losses(step.data, say)
  for _, slot in ipairs(step.plugin.members) do
    if slot.is_slot and not reached[slot.name] then
      say(("the host cannot call the plugin's %s"):format(slot.name))
    end
  end
  phrases[#phrases + 1] = declared ~= "nothing" and declared or nil
  return phrases
end

return describe
