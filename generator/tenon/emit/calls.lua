-- Writes the function that serves one slot on the neighbouring version.
local calls = require("tenon.plan.calls")
local Temporary = require("tenon.emit.temporary")
local Tokens = require("tenon.c.tokens")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")
local values = require("tenon.emit.values")

---@class SlotWriter: Body
---@field step Step
---@field bridge Bridge
---@field ladder string the name of that parameter
---@field name string
---@field outputs Temporary[] those to write back
---@field afterwards string[] statements that directly follow the plugin's call
local SlotWriter = {}
SlotWriter.__index = SlotWriter

---@param value string
---@return string
local function return_statement(value)
  return value == "" and "return;" or ("return %s;"):format(value)
end

---The statements that end a call with a failure.
---@param failure string
---@return string[]
function SlotWriter:give_up(failure)
  if types.class(self.bridge.slot.returns) ~= "void" then
    return { return_statement(failure) }
  end
  local is_call = failure:find("^[%w_]+%b()$")
  return { (is_call and "%s;" or "(void)(%s);"):format(failure), "return;" }
end

---@param refusal string
---@param reason string
---@return string[]
function SlotWriter:refusal(refusal, reason)
  local given, slot = self.bridge.results, self.bridge.slot
  local result = given[refusal] or given.unsupported
  if not given[refusal] and given.unsupported ~= given.out_of_range then
    result = ("%s ? %s : %s"):format(refusal, given.unsupported, given.out_of_range)
  end
  local report = ("tenon_refuse(&%s->base, %d, %s,"):format(
    self.ladder,
    self.step.host.number,
    text.c_string(slot.name)
  )
  local gap = #report + #reason < 90 and " " or "\n" .. (" "):rep(#"tenon_refuse(")
  report = ("%s%s%s);"):format(report, gap, reason)
  return lists.extend({ report }, self:give_up(result))
end

---@param fill Fill
function SlotWriter:fill(fill)
  local out, pointee = self.out, types.pointee(fill.param.type) --[[@as CType]]
  if types.class(pointee) == "void" then
    out:open("if (%s && %s > 0)", fill.name, values.operand(fill.length or "1"))
    out:line("memset(%s, 0, %s);", fill.name, values.count(fill.length or "1"))
    out:close(false)
  elseif fill.length then
    local i = values.loop(
      self,
      values.count(fill.length),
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

---Arrays come last, since another output may be their length.
---@param fills Fill[]
function SlotWriter:fill_all(fills)
  for _, arrays in ipairs { false, true } do
    for _, fill in ipairs(fills) do
      if (fill.length ~= nil) == arrays then
        self:fill(fill)
      end
    end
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

---A value that only one version has makes the call succeed without the plugin.
---@param call Call
---@param skip Skip
function SlotWriter:skip(call, skip)
  self.out:open(
    "if (%s!%s(%s)) {",
    skip.pointer and skip.pointer .. " && " or "",
    skip.helper.name,
    skip.place
  )
  local fills = {}
  for _, param in ipairs(call.host.params) do
    if param.flow == "out" then
      local names = {}
      for _, other in ipairs(call.host.params) do
        names[other.name] = call.names[other]
      end
      local length = param.length and Tokens.rename(param.length, names)
      table.insert(fills, { name = call.names[param], param = param, length = length })
    end
  end
  self:fill_all(fills)
  self.out:line(return_statement(self.bridge.results.ok))
  self.out:close()
end

---@param guard Guard
function SlotWriter:guard(guard)
  local value, plugin = guard.name, self.step.plugin.number
  if guard.length then
    value = ("%s[%s]"):format(
      guard.name,
      values.loop(
        self,
        values.count(guard.length),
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

---@param argument Argument
---@param from string
---@return string
function SlotWriter:by_value(argument, from)
  local conversion = argument.inward --[[@as Conversion]]
  if conversion.kind == "same" and not (argument.kind == "wrap" and argument.source.type.const) then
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

---Gives the host's rows, or a longer copy of them if they are too few.
---@param argument Argument
---@return string
function SlotWriter:pad(argument)
  local out, name, padding = self.out, argument.name, argument.padding --[[@as Padding]]
  local copy = self.fresh(("%s_v%d"):format(name, self.step.plugin.number))
  local used, room = self.fresh(name .. "_used"), self.fresh(name .. "_room")
  local rows, columns, least =
    values.count(padding.rows), values.count(padding.columns), values.count(padding.least)
  local type = types.spell(padding.element)
  out:line("const size_t %s = %s * %s;", used, rows, columns)
  out:line(
    "const size_t %s = %s && %s < %s\n    ? %s * %s : 0;",
    room,
    name,
    rows,
    least,
    least,
    columns
  )
  out:line("TENON_ARRAY(%s, %s, %s);", type, copy, room)
  values.refuse_if(
    self,
    "!" .. copy,
    "out_of_range",
    text.c_string(("the shape of %s is negative or too large"):format(name))
  )
  local i = values.loop(self, room)
  out:line(
    "%s[%s] = %s < %s\n    ? ((const %s *)%s)[%s] : %s;",
    copy,
    i,
    i,
    used,
    type,
    name,
    i,
    values.operand(padding.fill)
  )
  values.end_loop(self)
  if argument.source.flow ~= "in" then
    table.insert(
      self.afterwards,
      ("if (%s)\n    memcpy(%s, %s, %s * sizeof *%s);"):format(room, name, copy, used, copy)
    )
  end
  return ("%s ? (void *)%s : (void *)%s"):format(room, copy, name)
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
  elseif kind == "padded" then
    return self:pad(argument)
  elseif kind == "wrap" then
    local pointer = "&" .. self:by_value(argument, name)
    return argument.kept and Temporary.keep(self, argument, pointer, "1") or pointer
  elseif kind == "unwrap" then
    return self:by_value(argument, name .. "[0]")
  elseif kind == "stand_in" and not argument.length then
    return name
  end
  local temporary = Temporary.declare(self, argument)
  self.outputs[#self.outputs + 1] = argument.outward and temporary
  return temporary:prepare()
end

---What follows the plugin's call: outputs, then the result.
---@param call Call
---@param result string
function SlotWriter:finish(call, result)
  local out, success = self.out, call.success and ("%s %s"):format(result, call.success)
  local returns = call.returns or types.class(call.host.returns) == "void" and "" or result
  -- Arrays come last, since the plugin may have changed their lengths.
  for _, arrays in ipairs { false, true } do
    for _, temporary in ipairs(self.outputs) do
      if (temporary.argument.length ~= nil) == arrays then
        temporary:write_back(success)
      end
    end
  end
  if success and call.fills[1] then
    out:open("if (%s) {", success)
  end
  self:fill_all(call.fills)
  if success and call.fills[1] then
    out:close()
  end
  if call.failures then
    local type, failure = types.spell(types.unqualified(call.plugin.returns)), call.failures.plugin
    local failed = failure and ("%s == (%s)%s"):format(result, type, values.operand(failure))
    out:open("if (%s) {", failed or ("!(%s)"):format(success))
    out:line(table.concat(self:give_up(call.failures.host), "\n"))
    out:close()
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
  for _, skip in ipairs(call.skips) do
    self:skip(call, skip)
  end
  if call.single then
    self:guard_single(call)
  end
  for _, argument in ipairs(call.arguments) do
    if argument.kind == "stand_in" and not argument.length then
      local type = argument.param.type
      local value = argument.static and ("%s_%s"):format(self.name, argument.name)
      out:line(
        "%s = %s;",
        types.spell(type, argument.name),
        value or values.literal(type, argument.value)
      )
    end
  end
  for _, guard in ipairs(call.guards) do
    self:guard(guard)
  end
  local passed = {}
  for i, argument in ipairs(call.arguments) do
    if argument.clear then
      self:fill { name = argument.name, param = argument.source }
    end
    passed[i] = self:argument(argument)
    self.afterwards[#self.afterwards + 1] = argument.hidden_bits
      and ("TENON_CLEAR_SHARED(%s, %s);"):format(argument.name, argument.hidden_bits)
  end

  local callee = ("%s->v%d.%s("):format(self.ladder, self.step.plugin.number, call.plugin.name)
  local result = self.fresh("result")
  if call.wait then
    local loop = "for (int done = !%s; %s %s && !done;)\n    %s = %s->v%d.%s;"
    local wait, number = assert(call.wait), self.step.plugin.number
    table.insert(
      self.afterwards,
      loop:format(wait.request, result, call.success, result, self.ladder, number, wait.call)
    )
  end
  local has_outputs = self.outputs[1] or call.fills[1] or self.afterwards[1]
  if call.result and call.result.kind == "same" and not (has_outputs or call.failures) then
    return out:list("return " .. callee, passed, ");")
  end
  local is_used = (call.result or call.failures or call.wait or call.success and call.fills[1])
    ~= nil
  for _, temporary in ipairs(self.outputs) do
    is_used = is_used or call.success ~= nil and not temporary.argument.inward
  end
  local assignment = is_used and types.spell(call.plugin.returns, result) .. " = " or ""
  out:list(assignment .. callee, passed, ");")
  for _, statement in ipairs(self.afterwards) do
    out:line(statement)
  end
  self:finish(call, result)
end

---Stand-ins that the plugin may keep a pointer to.
---@param out Writer
---@param call? Call
---@param prefix string
local function write_statics(out, call, prefix)
  for _, argument in ipairs(call and call.arguments or {}) do
    if argument.static then
      local declaration = types.spell(argument.param.type, ("%s_%s"):format(prefix, argument.name))
      out:line("static %s = %s;", declaration, argument.value)
      out:blank()
    end
  end
end

---Defines `name`, which takes the ladder and then the host's parameters.
---@param out Writer
---@param step Step
---@param bridge Bridge
---@param name string
return function(out, step, bridge, name)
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
    step = step,
    bridge = bridge,
    ladder = fresh("ladder"),
    name = name,
    outputs = {},
    afterwards = {},
  }, SlotWriter)
  function writer.refuse(refusal, reason)
    return writer:refusal(refusal, reason)
  end

  write_statics(out, call, name)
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
    writer:fill_all(bridge.fills)
    out:line(return_statement(bridge.results.ok))
  end
  out:close()
end
