-- Writes the function that serves one slot on the neighbouring version.
local calls = require("tenon.plan.calls")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")
local values = require("tenon.emit.values")

---@class SlotWriter: Body
---@field family Family
---@field step Step
---@field bridge Bridge
---@field ladder string the name of that parameter
---@field temporaries table<Argument, string>
---@field counts table<string, string> the variable that holds each length
local SlotWriter = {}
SlotWriter.__index = SlotWriter

---@param value string
---@return string
local function return_statement(value)
  return value == "" and "return;" or ("return %s;"):format(value)
end

---@param length string
---@return string
local function as_count(length)
  return "(size_t)" .. values.operand(length)
end

---@param refusal string
---@param reason string
---@return string[]
function SlotWriter:refusal(refusal, reason)
  local results, call = self.bridge.results, text.writer()
  local result = results[refusal] or results.unsupported
  if not results[refusal] and results.unsupported ~= results.out_of_range then
    result = ("%s ? %s : %s"):format(refusal, results.unsupported, results.out_of_range)
  end
  local arguments = {
    ("&%s->base"):format(self.ladder),
    tostring(self.step.host.number),
    text.c_string(self.bridge.slot.name),
    reason,
  }
  call:open("")
  call:open("")
  call:list("tenon_refuse(", arguments, ");")
  return { (call:text():gsub("\n        ", "\n"):match("^%s*(.-)\n$")), return_statement(result) }
end

---@param fill Fill
function SlotWriter:fill(fill)
  local out, pointee = self.out, types.pointee(fill.param.type) --[[@as CType]]
  if fill.length then
    local i = values.loop(
      self,
      as_count(fill.length),
      ("%s && %s > 0"):format(fill.name, values.operand(fill.length))
    )
    values.store(out, ("%s[%s]"):format(fill.name, i), pointee, fill.value)
    values.end_loop(self)
  else
    out:open("if (%s)", fill.name)
    values.store(out, "*" .. fill.name, pointee, fill.value)
    out:close(false)
  end
end

---The host has arrays where the plugin takes one of each.
---@param call Call
function SlotWriter:guard_single(call)
  self.out:open("if (%s == 0) {", call.single)
  for _, param in ipairs(call.host.params) do
    if param.flow == "out" and calls.is_plain_output(param) and not param.length then
      self:fill { name = call.names[param], param = param }
    end
  end
  self.out:line(return_statement(self.bridge.results.ok))
  self.out:close()
  local reason = ("%s is not 1, and v%d takes one at a time"):format(
    call.single,
    self.step.plugin.number
  )
  values.refuse_if(self, call.single .. " != 1", "unsupported", text.c_string(reason))
end

---@param guard Guard
function SlotWriter:guard(guard)
  local value, plugin = guard.name, self.step.plugin.number
  if guard.length then
    value = ("%s[%s]"):format(
      guard.name,
      values.loop(
        self,
        as_count(guard.length),
        ("%s && %s > 0"):format(guard.name, values.operand(guard.length))
      )
    )
  end
  local condition, reason
  if guard.operator == ">" then
    condition = ("TENON_ABOVE(%s, %s)"):format(value, guard.value)
    reason = ("%s is over %s, the most that v%d takes"):format(guard.name, guard.value, plugin)
  else
    condition = values.differs(value, guard.type, guard.value)
    reason = ("%s is not %s, which v%d cannot express"):format(guard.name, guard.value, plugin)
  end
  values.refuse_if(self, condition, guard.refusal, text.c_string(reason))
  if guard.length then
    values.end_loop(self)
  end
end

---Declares a zeroed temporary, or an array of them, and gives the pointer to pass.
---@param argument Argument
---@param name string
---@return string
function SlotWriter:temporary(argument, name)
  local out, type = self.out, types.unqualified(types.pointee(argument.param.type) --[[@as CType]])
  self.temporaries[argument] = name
  if not argument.length then
    local aggregate = types.class(type) == "struct" or types.class(type) == "array"
    out:line(aggregate and "%s;" or "%s = 0;", types.spell(type, name))
    if aggregate then
      values.store(out, name, type)
    end
    return "&" .. name
  end
  if not self.counts[argument.length] then
    self.counts[argument.length] = self.fresh("count")
    out:line("const size_t %s = %s;", self.counts[argument.length], as_count(argument.length))
  end
  out:line("TENON_ARRAY(%s, %s, %s);", types.spell(type), name, self.counts[argument.length])
  local reason = ("the length of %s is negative or too large"):format(argument.name)
  values.refuse_if(self, "!" .. name, "out_of_range", text.c_string(reason))
  return name
end

---Copies between the host's memory and the temporary, in either direction.
---@param argument Argument
---@param conversion? Conversion
function SlotWriter:transfer(argument, conversion)
  if not conversion then
    return
  end
  local ours, theirs = self.temporaries[argument], "*" .. argument.name
  if argument.length then
    local i = values.loop(self, self.counts[argument.length], argument.name)
    ours, theirs = ("%s[%s]"):format(ours, i), ("%s[%s]"):format(argument.name, i)
  else
    self.out:open("if (%s) {", argument.name)
  end
  local inward = conversion == argument.inward
  values.convert(self, {
    conversion = conversion,
    to = inward and ours or theirs,
    from = inward and theirs or ours,
    what = argument.name,
  })
  if argument.length then
    values.end_loop(self)
  else
    self.out:close()
  end
end

---@param argument Argument
---@param from string
---@return string
function SlotWriter:by_value(argument, from)
  local conversion = argument.inward --[[@as Conversion]]
  local writable = argument.kind == "wrap" and argument.source.type.const
  if conversion.kind == "same" and not writable then
    return from
  end
  local name = self.fresh(("%s_v%d"):format(argument.name, self.step.plugin.number))
  self.out:line("%s;", types.spell(conversion.to, name))
  if conversion.kind == "struct" then
    values.store(self.out, name, conversion.to)
  end
  values.convert(self, { conversion = conversion, to = name, from = from, what = argument.name })
  return name
end

---Prepares one argument, and gives the expression to pass.
---@param argument Argument
---@return string
function SlotWriter:argument(argument)
  local kind, name = argument.kind, argument.name
  if kind == "expression" then
    return argument.value
  elseif kind == "value" then
    return self:by_value(argument, name)
  elseif kind == "wrap" then
    return "&" .. self:by_value(argument, name)
  elseif kind == "unwrap" then
    return self:by_value(argument, name .. "[0]")
  elseif kind == "scratch" then
    return self:temporary(argument, name)
  elseif kind == "pointer" then
    local pointer =
      self:temporary(argument, self.fresh(("%s_v%d"):format(name, self.step.plugin.number)))
    self:transfer(argument, argument.inward)
    return ("%s ? %s : NULL"):format(name, pointer)
  elseif argument.length then
    self:temporary(argument, name)
    if argument.value ~= "NULL" and argument.value ~= "0" then
      local i = values.loop(self, self.counts[argument.length])
      values.store(
        self.out,
        ("%s[%s]"):format(name, i),
        types.unqualified(types.pointee(argument.param.type) --[[@as CType]]),
        argument.value
      )
      values.end_loop(self)
    end
  end
  return name
end

---What follows the plugin's call: outputs, then the result.
---@param call Call
---@param result string
---@param outputs Argument[]
function SlotWriter:finish(call, result, outputs)
  local out = self.out
  local checked = calls.returns_result(self.family, call.plugin) and (outputs[1] or call.fills[1])
  local returns = call.returns or types.class(call.host.returns) == "void" and "" or result
  if checked then
    out:open("if (%s != %s)", result, values.operand(self.family.result.ok))
    out:line(return_statement(returns))
    out:close(false)
  end
  for _, argument in ipairs(outputs) do
    self:transfer(argument, argument.outward)
  end
  for _, fill in ipairs(call.fills) do
    self:fill(fill)
  end
  if call.result and call.result.kind ~= "same" then
    returns = self.fresh(("result_v%d"):format(self.step.host.number))
    out:line("%s;", types.spell(call.result.to, returns))
    values.convert(
      self,
      { conversion = call.result, to = returns, from = result, what = "the result" }
    )
  end
  if returns ~= "" then
    out:line(return_statement(returns))
  end
end

---@param call Call
function SlotWriter:call(call)
  local out = self.out
  if call.single then
    self:guard_single(call)
  end
  for _, argument in ipairs(call.arguments) do
    if argument.kind == "stand_in" and not argument.length then
      local type = argument.param.type
      out:line("%s = %s;", types.spell(type, argument.name), values.literal(type, argument.value))
    end
  end
  for _, guard in ipairs(call.guards) do
    self:guard(guard)
  end
  local passed, outputs = {}, {}
  for i, argument in ipairs(call.arguments) do
    passed[i] = self:argument(argument)
    outputs[#outputs + 1] = argument.outward and argument
    if argument.clear then
      self:fill { name = argument.name, param = argument.source }
    end
  end

  local callee = ("%s->v%d.%s("):format(self.ladder, self.step.plugin.number, call.plugin.name)
  local more = outputs[1] or call.fills[1]
  if call.result and call.result.kind == "same" and not more then
    return out:list("return " .. callee, passed, ");")
  end
  local result = self.fresh("result")
  local kept = call.result or more and calls.returns_result(self.family, call.plugin)
  out:list(
    (kept and types.spell(call.plugin.returns, result) .. " = " or "") .. callee,
    passed,
    ");"
  )
  self:finish(call, result, outputs)
end

---Defines `name`, which takes the ladder and then the host's parameters.
---@param out Writer
---@param family Family
---@param step Step
---@param bridge Bridge
---@param name string
return function(out, family, step, bridge, name)
  local slot, call, taken = bridge.slot, bridge.call, {}
  local params = lists.map(slot.params, function(param)
    taken[#taken + 1] = param.name
    return types.spell(param.type, call and call.names[param] or param.name)
  end)
  for _, variable in pairs(call and call.names or {}) do
    taken[#taken + 1] = variable
  end
  local fresh = text.namer(taken)
  local writer = setmetatable({
    out = out,
    fresh = fresh,
    family = family,
    step = step,
    bridge = bridge,
    ladder = fresh("ladder"),
    temporaries = {},
    counts = {},
  }, SlotWriter)
  function writer.refuse(refusal, reason)
    return writer:refusal(refusal, reason)
  end

  out:signature(
    "static ",
    slot.returns,
    name,
    lists.extend({ "ladder_t *" .. writer.ladder }, params)
  )
  out:open("{")
  if call then
    writer:call(call)
  elseif bridge.kind == "unsupported" then
    local reason = ("a v%d plugin has no %s"):format(step.plugin.number, slot.name)
    out:line(table.concat(writer:refusal("unsupported", text.c_string(reason)), "\n"))
  else
    for _, fill in ipairs(bridge.fills) do
      writer:fill(fill)
    end
    out:line(return_statement(bridge.results.ok))
  end
  out:close()
end
