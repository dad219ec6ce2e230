-- Plans how a call of one version's slot becomes a call of its neighbour's.
local Tokens = require("tenon.c.tokens")
local grids = require("tenon.plan.grids")
local lists = require("tenon.lists")
local meanings_planner = require("tenon.plan.meanings")
local pointers = require("tenon.plan.pointers")
local results = require("tenon.plan.results")
local skips = require("tenon.plan.skips")
local slots = require("tenon.resolve.slots")
local types = require("tenon.c.types")

---What the plugin receives for one parameter.
---@class Argument
---@field kind ArgumentKind
---@field name string the variable, in the step, that it comes from or is held in
---@field param Parameter the plugin's
---@field source? Parameter the host's
---@field value? string
---@field inward? Conversion
---@field outward? Conversion
---@field length? string
---@field tail? Tail
---@field presets? Preset[] what a temporary for an output holds beside zeros
---@field kept? boolean the plugin gets a copy that lasts
---@field static? boolean a stand-in that lasts by being static
---@field copies? integer the temporary has room for so many, since the plugin may go past its end
---@field padding? Padding
---@field clear? boolean
---@field never_null? boolean the plugin gets zeros where the host passes NULL
---@field hidden_bits? string what is cleared, after the call, in a mask that both sides share

---@alias ArgumentKind
---| "value" # the host's argument, converted
---| "expression" # whatever `convert` makes of it
---| "stand_in" # the host has no such parameter
---| "scratch" # an output that the host does not take
---| "pointer" # a temporary, converted before or after the call
---| "padded" # a copy of the host's rows, with more after them
---| "wrap" # the host's scalar, as an array of one
---| "unwrap" # the only element of the host's array

---A test of one of the host's arguments.
---@class Guard
---@field name string
---@field operator "!="|">"
---@field value string
---@field type? CType of what is compared
---@field length? string if it applies to each element
---@field refusal Refusal

---An output that the host expects and the plugin does not write.
---@class Fill
---@field name string
---@field param Parameter
---@field value? string nil for zeros
---@field length? string

---@class Call
---@field host Member
---@field plugin Member
---@field names table<Parameter, string> the step's variable for each parameter of both
---@field skips Skip[]
---@field guards Guard[]
---@field single? string the host's count of arrays that the plugin takes as scalars
---@field arguments Argument[]
---@field fills Fill[]
---@field wait? { slot: string, request: string, call: string } how to finish what the plugin only starts
---@field result? Conversion nil if either returns nothing
---@field returns? string the host's result if the plugin has none
---@field success? string what follows the plugin's result in the test for success, if it has one
---@field failures? { host: string, plugin?: string } each side's `failure`, where they may differ
---@field refusals table<Refusal, boolean> what the host's or the plugin's values can lead to
---@field allocates boolean it can also fail for want of memory, as `out_of_range`

---@class CallPlanner
---@field step Step
---@field call Call
---@field newer Member
---@field values Values
---@field variables table<string, boolean>
---@field errors integer how many it has reported
local Planner = {}
Planner.__index = Planner

local calls = {}

local LADDER = {
  name = "ladder",
  type = {
    kind = "pointer",
    to = { kind = "named", name = "ladder_t", entity = { kind = "opaque", name = "ladder_t" } },
  },
}
local USED_BY_STEPS = { "memcpy", "memset", "strcmp" }

---@param message string
---@param ... any
function Planner:error(message, ...)
  self.values.expressions.family.scope.diagnostics:error(
    self.values.culprit or self.newer.at,
    message,
    ...
  )
  self.values.culprit, self.errors = nil, self.errors + 1
end

---@param problem? string
---@param at? Position
function Planner:report(problem, at)
  if problem then
    self.values.culprit = at
    self:error("%s", problem)
  end
end

---@param text string
---@param what string
---@param at? Position
---@param type? CType
---@return string text
---@return Expression
function Planner:expression(text, what, at, type)
  local site = { version = self.step.newer.number, at = at or self.newer.at }
  local expression = self.values.expressions:check(text, self.variables, site, what, type)
  return expression.text, expression
end

---@param param Parameter
---@return string?
function Planner:length(param)
  local names = {}
  for _, other in ipairs(self.newer.previous.params) do
    names[other.name] = self.call.names[other]
  end
  local is_old = lists.by_name(self.newer.previous.params)[param.name] == param
  local length = param.length and is_old and Tokens.rename(param.length, names) or param.length
  return length and self:expression(length, "length")
end

---The length of a temporary array, which has to be known before the call.
---@param param Parameter
---@return string?
function Planner:room(param)
  local length = self:length(param)
  local used = {}
  for _, name in ipairs(Tokens.free_names(length or "")) do
    used[name.text] = true
  end
  for _, other in ipairs(lists.extend(lists.copy(self.call.host.params), self.call.plugin.params)) do
    if other.flow == "out" and used[self.call.names[other]] then
      local message = "the length of '%s' uses '%s', which is not known before the call:"
        .. " make it inout, or add adapters"
      self:error(message, self.call.names[param], self.call.names[other])
    end
  end
  return length
end

---The spec's value for a parameter that only one side has.
---@param param Parameter
---@return string?
function Planner:stand_in(param)
  local is_new = lists.by_name(self.newer.params)[param.name] == param
  local word = is_new and "default" or "dropped"
  local value = self.newer.change[word] and self.newer.change[word][param.name]
  if not value then
    self:error(
      "%s %s '%s': add %s = { %s = ... } for older %s, or was if it is only renamed",
      self.newer.name,
      is_new and "gains" or "loses",
      param.name,
      word,
      param.name,
      is_new == (param.flow == "out") and "plugins" or "hosts"
    )
  end
  return value
end

---The type of the values that it points to; nil for a buffer of bytes or text, or no pointer.
---@param param Parameter
---@return CType?
local function element_of(param)
  local pointee = types.pointee(param.type)
  return pointee and types.class(pointee) ~= "void" and not types.is_char(pointee) and pointee
    or nil
end

---An output of one value, or of an array of them, as opposed to a buffer of bytes or text.
---@param param Parameter
---@return boolean
function calls.is_plain_output(param)
  local element = param.flow == "out" and element_of(param)
  return element and types.class(element) ~= "opaque" or false
end

---Whether the value given for an output is the pointer to pass, rather than what it points to.
---@param param Parameter
---@param value string
---@return boolean
local function is_address(param, value)
  local pointee = types.pointee(param.type) --[[@as CType]]
  return value:find("^%s*&") ~= nil
    or value:find("^%s*NULL%s*$") ~= nil and not types.pointee(pointee)
end

---A parameter of the plugin's that the host lacks.
---@param param Parameter
---@return Argument
function Planner:supply(param)
  local name, change = self.call.names[param], self.newer.change
  local argument = { kind = "stand_in", name = name, param = param }
  local given = (change.default or {})[param.name] or (change.dropped or {})[param.name]
  local element = types.pointee(param.type)
  local is_text = param.flow == "out" and element and types.is_char(element) and param.length
  if (calls.is_plain_output(param) or is_text) and not (given and is_address(param, given)) then
    self:report(pointers.unknown_extent(self.call.plugin, param))
    pointers.require_declaration(self, param, "is an output that the host lacks")
    argument.kind, argument.length = "scratch", self:room(param)
    argument.presets = self.values:presets(element --[[@as CType]])
    return argument
  end
  local value = self:stand_in(param) or "0"
  local is_each = element_of(param) and param.length and not is_address(param, value)
  local expression
  value, expression =
    self:expression(value, "the value for " .. param.name, nil, is_each and element or param.type)
  argument.value = value
  if param.flow ~= "in" and value:find('^"') then
    self:error("the plugin writes '%s', so a string cannot stand in for it: add its length", name)
  elseif param.flow == "inout" and element and given == "0" and not is_each then
    local message = '"0" would give the plugin NULL for \'%s\': write "&(%s){0}", or else "NULL"'
    self:error(message, name, types.spell(element))
  elseif is_each then
    argument.length = self:room(param)
  end
  pointers.stand_in(self, argument, expression)
  self.variables[name] = not argument.length or nil
  return argument
end

---A parameter of the host's that the plugin lacks.
---@param param Parameter
function Planner:absorb(param)
  local name, call = self.call.names[param], self.call
  local strict = lists.set(self.newer.change.strict)[param.name]
  if param.flow == "out" and not strict then
    local unserved = call.host == self.newer and slots.added(self.newer)
      or slots.dropped(self.newer)
    self:report(pointers.unknown_extent(call.host, param))
    self:report(pointers.unanswered_count(param, unserved))
  elseif not strict then
    self:report(pointers.may_be_output(call.host, param), call.host.at)
  end
  if param.flow == "out" and not strict and not calls.is_plain_output(param) then
    return table.insert(call.fills, { name = name, param = param, length = self:length(param) })
  end
  local value = (strict or calls.is_plain_output(param)) and self:stand_in(param)
  if not value then
    return
  end
  local is_stored = param.flow == "out" and not is_address(param, value)
  local type, class = is_stored and types.pointee(param.type) or nil, types.class(param.type)
  local text = self:expression(value, "the value for " .. param.name, nil, type)
  if strict and (param.flow == "out" or class == "struct" or text:find("^[&{]")) then
    self:error("strict needs a number or a pointer to compare, and '%s' has none", param.name)
  elseif strict then
    local each = param.length and not is_address(param, value) and self:length(param) or nil
    table.insert(call.guards, {
      name = name,
      operator = "!=",
      value = text,
      length = each,
      refusal = "unsupported",
      type = each and types.pointee(param.type) or param.type,
    })
  else
    local written = not is_address(param, value) and text or nil
    table.insert(
      call.fills,
      { name = name, param = param, value = written, length = self:length(param) }
    )
  end
end

---The name of the parameter that counts `array`, if the other side lacks it.
---@param array Parameter
---@param owner Member
---@param other Parameter
---@return string?
function Planner:own_counter(array, owner, other)
  local unmatched = owner == self.newer and slots.added(owner) or slots.dropped(self.newer)
  local counter = lists.by_name(unmatched)[array.length]
  return not other.length and counter and self.call.names[counter] or nil
end

---A pointer that passes must lead to as much as the plugin expects.
---@param source Parameter
---@param param Parameter
function Planner:compare_lengths(source, param)
  local scope, call = self.values.expressions.family.scope, self.call
  local function length_of(pointer)
    local length = pointer.single and "1" or self:length(pointer)
    return length and tostring(scope:evaluate(length) or length:gsub(" ", ""))
  end
  local given, expected = length_of(source), length_of(param)
  local counter, change = self:own_counter(source, call.host, param), self.newer.change
  local becomes_array = counter or self:own_counter(param, call.plugin, source)
  if given and expected and given ~= expected and not becomes_array then
    local is_up = source.previous == param
    local message = "%s changes the length of '%s' from %s to %s, which needs adapters"
    local older, newer = is_up and expected or given, is_up and given or expected
    return self:error(message, self.newer.name, call.names[source], older, newer)
  end
  local is_limited = counter and (lists.set(change.strict)[counter] or (change.max or {})[counter])
  if counter and not is_limited and element_of(param) then
    call.single = counter
  end
end

---@param source Parameter
---@param param Parameter
---@return Argument
function Planner:pass(source, param)
  local call, name = self.call, self.call.names[source]
  local argument = { name = name, param = param, source = source }
  local convert = self.step.newer.converts[name]
  if convert and convert.attributes[self.step.direction] then
    local value = self:expression(convert.attributes[self.step.direction], "convert", convert.at)
    return lists.copy(argument, { kind = "expression", value = value })
  elseif
    (source.shape or param.shape)
    and types.pointee(source.type)
    and types.pointee(param.type)
  then
    grids.plan(self, argument)
    return argument
  end
  local problem
  local mode = { is_argument = true, is_tested = skips.test_parameter(self, source, param) }
  argument.inward, problem = self.values:plan(source.type, param.type, mode)
  argument.kind = argument.inward and "value"
  if self.step.direction == "down" and lists.set(self.newer.change.never_null)[name] then
    pointers.replace_null(self, argument)
  end
  if not argument.kind and param.flow == "in" and self:own_counter(param, call.plugin, source) then
    argument.inward = self.values:plan(source.type, types.pointee(param.type) --[[@as CType]])
    argument.kind = argument.inward and "wrap"
    argument.kept = argument.kind
      and pointers.require_declaration(self, param, "is an array that the step makes").hold
        == "kept"
  elseif
    not argument.kind
    and source.flow == "in"
    and self:own_counter(source, call.host, param)
  then
    argument.inward = self.values:plan(types.pointee(source.type) --[[@as CType]], param.type)
    argument.kind = argument.inward and "unwrap"
    call.single = argument.kind and self:own_counter(source, call.host, param) or call.single
  end
  if not argument.kind then
    problem = pointers.convert(self, argument, source) or problem
  end
  if argument.kind == "value" or argument.kind == "pointer" then
    self:compare_lengths(source, param)
    pointers.compare_holds(self, source, param)
  elseif not argument.kind then
    local older = source.previous == param and param or source
    local newer = older == param and source or param
    self:error(
      "%s changes '%s' from '%s' to '%s', which needs %sadapters%s%s",
      self.newer.name,
      name,
      types.spell(older.type),
      types.spell(newer.type),
      types.pointee(newer.type) and types.pointee(older.type) and "" or "convert or ",
      (": " .. tostring(problem)):gsub("^: no rule.*", ""),
      meanings_planner.advice(source.type, param.type, name)
    )
  end
  return argument
end

---Parameters without names match by position, which is a guess once they may have moved.
function Planner:check_unnamed()
  local slot = self.newer
  for _, param in ipairs(#slot.params ~= #slot.previous.params and slot.params or {}) do
    local old = param.name:find("^arg%d+$") and param.previous
    local function written(type)
      return (types.spell(type):gsub("%d+_t%f[%W]", ""))
    end
    if old and old.name == param.name and written(old.type) ~= written(param.type) then
      local message = "%s changes the number and the types of its parameters, so which is which"
      return self:error(message .. " is not known: give them names", slot.name)
    end
  end
end

---The limits that `max` puts on what an older plugin is asked.
function Planner:limit()
  local limits = self.step.direction == "up" and self.newer.change.max or {}
  for _, param in ipairs(self.newer.params) do
    local number = param.length and types.pointee(param.type) or param.type
    if limits[param.name] and not types.is_integer(number) then
      self:error("max names '%s', which is not an integer", param.name)
    elseif limits[param.name] then
      table.insert(self.call.guards, {
        name = param.name,
        operator = ">",
        value = self:expression(limits[param.name], "max"),
        length = self:length(param),
        refusal = param.previous and "out_of_range" or "unsupported",
      })
    end
  end
end

---Parameters go by their newer names in both directions, as the spec's expressions do.
---@param newer Member
---@return table<Parameter, string>
local function name_parameters(newer)
  local names, taken = {}, lists.by_name(newer.params)
  for _, param in ipairs(newer.params) do
    names[param], names[param.previous or param] = param.name, param.name
  end
  for _, param in ipairs(slots.dropped(newer)) do
    names[param] = taken[param.name] and "old_" .. param.name or param.name
  end
  return names
end

---@param step Step
---@param host Member
---@param plugin Member
---@param new_values fun(params: Parameter[]): Values
---@return Call
function calls.plan(step, host, plugin, new_values)
  local newer = step.direction == "up" and host or plugin
  local names = name_parameters(newer)
  local call = {
    host = host,
    plugin = plugin,
    names = names,
    skips = {},
    guards = {},
    fills = {},
    refusals = {},
  }
  local variables, sources = { ladder = true }, {}
  local params = lists.map(host.params, function(param)
    variables[names[param]], sources[names[param]] = true, param
    return lists.copy(param, { name = names[param] })
  end)
  local values = new_values(sources.ladder and params or lists.extend({ LADDER }, params))
  local planner = setmetatable(
    { step = step, call = call, newer = newer, values = values, variables = variables, errors = 0 },
    Planner
  )

  -- Scalars come first, since an array's length may be one of them.
  call.arguments = {}
  for _, arrays in ipairs { false, true } do
    for i, param in ipairs(plugin.params) do
      if not sources[names[param]] and (param.length ~= nil) == arrays then
        call.arguments[i] = planner:supply(param)
      end
    end
  end
  local cleared = lists.set(newer.change.clear)
  for i, param in ipairs(plugin.params) do
    local source = sources[names[param]]
    if source then
      call.arguments[i] = planner:pass(source, param)
      call.arguments[i].clear, sources[names[param]] = cleared[names[param]], nil
    end
  end
  for _, param in ipairs(host.params) do
    if sources[names[param]] then
      planner:absorb(param)
    end
  end
  pointers.check_untyped(planner)
  planner:check_unnamed()
  planner:limit()
  skips.gather(planner)
  results.plan(planner)
  if newer.change.wait and step.direction == "down" then
    results.wait(planner)
  end

  local refusals =
    lists.copy(call.result and call.result.refusals or {}, { unsupported = call.single and true })
  for _, guard in ipairs(call.guards) do
    refusals[guard.refusal] = true
  end
  for _, argument in ipairs(call.arguments) do
    local tail = argument.tail or {}
    for _, conversion in pairs { argument.inward, argument.outward, tail.inward, tail.outward } do
      refusals = lists.copy(refusals, conversion.refusals)
    end
    call.allocates = call.allocates
      or (argument.length or argument.tail or argument.kept or argument.padding) and true
  end
  call.refusals = refusals
  for _, name in ipairs(USED_BY_STEPS) do
    if variables[name] and not calls.is_direct(call) then
      planner:error("a parameter of %s hides the C library's %s: rename it", newer.name, name)
    end
  end
  if (host.variadic or plugin.variadic) and not calls.is_direct(call) then
    planner:error("%s is variadic, so a change to it cannot be passed on", newer.name)
  end
  return call
end

---Whether the host can call the plugin's own function.
---@param call Call
---@return boolean
function calls.is_direct(call)
  for i, argument in ipairs(call.arguments) do
    local is_untouched = argument.kind == "value"
      and argument.inward.kind == "same"
      and not (argument.clear or argument.hidden_bits)
    if not is_untouched or argument.source ~= call.host.params[i] then
      return false
    end
  end
  return #call.guards + #call.skips == 0
    and not (call.result and call.result.kind ~= "same")
    and not call.single
    and not call.failures
    and types.identity(call.host.type) == types.identity(call.plugin.type)
end

return calls
