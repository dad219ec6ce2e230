-- Plans the two steps between each pair of neighbouring versions.
local Expressions = require("tenon.plan.expressions")
local Values = require("tenon.plan.values")
local adapters = require("tenon.plan.adapters")
local calls = require("tenon.plan.calls")
local context = require("tenon.plan.context")
local lists = require("tenon.lists")
local pointers = require("tenon.plan.pointers")
local results = require("tenon.plan.results")
local structs = require("tenon.plan.structs")
local tables = require("tenon.plan.tables")
local types = require("tenon.c.types")

---Shows a plugin of one version as its neighbour.
---@class Step
---@field direction "up"|"down" up is an old plugin under a new host
---@field host Version
---@field plugin Version
---@field newer Version
---@field data Converter the table's data members
---@field bridges Bridge[] one for each of the host's slots
---@field unnamed_change? Lineage|false a struct that changes here and that no slot names, once looked for

---What one of the host's slots holds.
---@class Bridge
---@field kind "direct"|"call"|"adapter"|"null"|"unsupported"|"succeed"
---@field slot Member the host's
---@field counterpart? Member the plugin's
---@field needs string[] it is NULL unless the plugin has all of these slots
---@field call? Call
---@field fills? Fill[] succeed
---@field results table<Refusal|"ok", string> what it returns. For a slot that returns nothing, what it does first
---@field adapter? string the hand-written function
---@field role? ContextRole what the adapter does, if it is generated for a context
---@field when? string the adapter applies only if the plugin has this slot
---@field otherwise? Bridge what applies if it has not
---@field generated? Bridge what would apply without the adapter, if the adapters call that

---@class StepPlanner
---@field family Family
---@field expressions Expressions
---@field registry table<string, Converter>
local Planner = {}
Planner.__index = Planner

---@param slot Member
---@return table<string, boolean>
local function variables_of(slot)
  return lists.copy(lists.by_name(slot.params), { ladder = true })
end

---@param step Step
---@param slot Member
---@param change table
---@param at Position
---@return string?
function Planner:success(step, slot, change, at)
  local site, given = { version = step.newer.number, at = at }, change.returns
  given = given
    and self.expressions:check(given, variables_of(slot), site, "returns", slot.returns).text
  return results.success(self.family, slot, given, at)
end

---A slot that the plugin lacks.
---@param step Step
---@param slot Member
---@param change table
---@param at Position
---@return Bridge
function Planner:missing(step, slot, change, at)
  local bridge = { kind = change.missing or "null", slot = slot, needs = {}, results = {} }
  if bridge.kind == "unsupported" then
    bridge.results.unsupported = results.refusal(self.family, bridge, "unsupported", at)
  end
  if bridge.kind ~= "succeed" then
    return bridge
  end
  bridge.results.ok = self:success(step, slot, change, at)
  local word = step.direction == "up" and "default" or "dropped"
  local site, values = { version = step.newer.number, at = at }, change[word] or {}
  bridge.fills = lists.map(slot.params, function(param)
    local value = values[param.name]
    local problem = param.flow == "out" and pointers.unknown_extent(slot, param)
      or pointers.unanswered_count(param, slot.params)
    if value and not calls.is_plain_output(param) then
      problem = ("%s cannot fill '%s', a buffer: that needs an adapter"):format(word, param.name)
    end
    local undeclared = pointers.may_be_output(slot, param)
    if problem or undeclared then
      self.family.scope.diagnostics:error(problem and at or slot.at, "%s", problem or undeclared)
    end
    local element = types.pointee(param.type)
    value = value and self.expressions:check(value, variables_of(slot), site, word, element).text
    return param.flow == "out"
        and { name = param.name, param = param, value = value, length = param.length }
      or nil
  end)
  return bridge
end

---@param step Step
---@param slot Member
---@param counterpart Member
---@return Bridge
function Planner:matched(step, slot, counterpart)
  local call = calls.plan(step, slot, counterpart, function(params)
    return Values.new(self.expressions, self.registry, params)
  end)
  local bridge =
    { slot = slot, counterpart = counterpart, needs = { counterpart.name }, results = {} }
  bridge.needs[2] = call.wait and call.wait.slot
  bridge.kind, bridge.call = calls.is_direct(call) and "direct" or "call", call
  local newer = step.direction == "up" and slot or counterpart
  for _, refusal in ipairs(lists.keys(call.refusals)) do
    bridge.results[refusal] = results.refusal(self.family, bridge, refusal, newer.at)
  end
  if call.allocates and not call.refusals.out_of_range then
    bridge.results.out_of_range =
      results.refusal(self.family, bridge, "out_of_range", newer.at, true)
  end
  for _, param in ipairs(call.skips[1] and slot.params or {}) do
    local problem = param.flow == "out" and pointers.unknown_extent(slot, param)
      or pointers.may_be_output(slot, param)
    if problem then
      self.family.scope.diagnostics:error(slot.at, "%s", problem)
    end
  end
  if call.single or call.skips[1] then
    bridge.results.ok = self:success(step, slot, newer.change, newer.at)
  end
  return bridge
end

---@param step Step
---@param slot Member
---@param counterpart? Member
---@param change table
---@param at Position
---@return Bridge
function Planner:bridge(step, slot, counterpart, change, at)
  local function generated()
    return counterpart and self:matched(step, slot, counterpart)
      or self:missing(step, slot, change, at)
  end
  local adapter, diagnostics = change[step.direction], self.family.scope.diagnostics
  local role = context.role(step, step.direction == "up" and slot or counterpart)
  if role and not adapter then
    local inner = counterpart and role ~= "unshare" and generated() or nil
    return {
      kind = "adapter",
      slot = slot,
      counterpart = counterpart,
      needs = { counterpart and counterpart.name },
      results = {},
      adapter = adapters.step_function(step, slot) .. "_with_context",
      role = role,
      generated = inner,
    }
  elseif not adapter then
    return generated()
  end
  adapter = type(adapter) == "table" and adapter or { adapter }
  if #adapter ~= 1 or slot.variadic then
    diagnostics:error(
      at,
      "%s takes one function's name, for a slot that is not variadic",
      step.direction
    )
    return { kind = "null", slot = slot, needs = {}, results = {} }
  end
  adapters.require_function(self.family, adapter[1], at, step.newer)
  local needs, theirs =
    adapter.needs or { counterpart and counterpart.name }, step.plugin.table.by_name
  for _, name in ipairs(lists.extend({ adapter.when }, needs)) do
    if not (theirs[name] and theirs[name].is_slot) then
      local message = "%s names '%s', which is no slot of v%d%s"
      diagnostics:error(
        at,
        message,
        step.direction,
        name,
        step.plugin.number,
        diagnostics:suggest(name, theirs)
      )
    end
  end
  return {
    kind = "adapter",
    slot = slot,
    counterpart = counterpart,
    needs = needs,
    results = {},
    adapter = adapter[1],
    when = adapter.when,
    otherwise = adapter.when and generated(),
    generated = counterpart
        and self.expressions.in_c[adapters.step_function(step, slot)]
        and generated()
      or nil,
  }
end

---@param direction "up"|"down"
---@param newer Version
---@return Step
function Planner:step(direction, newer)
  local older, up =
    newer.previous, --[[@as Version]]
    direction == "up"
  local step = {
    direction = direction,
    newer = newer,
    host = up and newer or older,
    plugin = up and older or newer,
  }
  local theirs = {}
  for _, member in ipairs(step.plugin.members) do
    theirs[member.origin] = member
  end
  step.bridges = lists.map(step.host.members, function(slot)
    local counterpart = theirs[slot.origin]
    local stated = up and slot or counterpart or slot.origin.removal
    return slot.is_slot and self:bridge(step, slot, counterpart, stated.change, stated.at) or nil
  end)
  local values = Values.new(self.expressions, self.registry, {})
  local data, problem = structs.plan(values, step.plugin.table, step.host.table)
  if not data then
    local message = "%s: remove it, and add another whose default and dropped use from->"
    self.family.scope.diagnostics:error(values.culprit or newer.at, message, problem)
  end
  step.data = data
  return step
end

---Checks the expressions that describe a slot, which no step may happen to use.
---@param version Version
function Planner:check_descriptions(version)
  for _, slot in ipairs(version.members) do
    local site = { version = version.number, at = slot.at }
    for _, param in ipairs(slot.params or {}) do
      param.length = param.length
        and self.expressions:check(param.length, variables_of(slot), site, "length").text
      local problem = pointers.misfit_length(slot, param)
        or tables.unforwardable(self.family, slot, param)
      if problem then
        self.family.scope.diagnostics:error(slot.at, "%s", problem)
      end
    end
    slot.failure = slot.failure
      and self.expressions:check(slot.failure, {}, site, "failure", slot.returns).text
    results.check_failure(self.family, slot)
    if slot.failure == "0" and types.class(slot.returns) == "struct" then
      slot.failure = "{0}"
    end
    if slot.failure and slot.failure:find("^{") then
      slot.failure = ("(%s)%s"):format(types.spell(slot.returns), slot.failure)
    end
  end
  if version.context then
    context.check(self.family, version, self.expressions)
  end
  if version.release then
    adapters.require_function(self.family, version.release, version.at, version)
  end
end

---Adds `steps` and `converters` to the family.
---@param family Family
return function(family)
  local planner =
    setmetatable({ family = family, expressions = Expressions.new(family), registry = {} }, Planner)
  family.steps, family.converters, family.helpers = {}, {}, {}
  for _, word in ipairs(family.result and { "ok", "unsupported", "out_of_range" } or {}) do
    local site, value = { version = family.versions[1].number, at = family.at }, family.result[word]
    family.result[word] = value and planner.expressions:check(value, {}, site, word).text
  end
  results.settle_family(family)
  for _, version in ipairs(family.versions) do
    planner:check_descriptions(version)
    if version.previous then
      table.insert(family.steps, planner:step("up", version))
      table.insert(family.steps, planner:step("down", version))
    end
  end
  results.check_swallowed(family)
  adapters.check(family)
end
