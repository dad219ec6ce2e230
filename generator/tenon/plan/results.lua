-- What a slot's result means: which values are success, and what stands for a refusal.
local conventions = require("tenon.plan.conventions")
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local results = {}

---@param family Family
---@param slot Member
---@return boolean
local function has_usual_type(family, slot)
  local usual = family.result and family.result.type
  if not usual or slot.returns.kind ~= usual.kind then
    return false
  end
  return slot.returns.entity == usual.entity
    and (usual.entity ~= nil or types.identity(slot.returns) == types.identity(usual))
end

---Whether a slot returns the family's result, and so can say ok or no.
---@param family Family
---@param slot Member
---@return boolean
function results.is_usual(family, slot)
  return not slot.failure and has_usual_type(family, slot)
end

---An integer expression as a type holds it; nil if the generator cannot tell.
---@param family Family
---@param expression string
---@param type CType
---@return integer?
local function value_in(family, expression, type)
  local value = ({ ["true"] = 1, ["false"] = 0, NULL = 0 })[expression]
    or family.scope:evaluate(expression)
  if value and types.class(type) == "bool" then
    return value ~= 0 and 1 or 0
  end
  local size = types.is_integer(type) and types.strip(type).entity.size or 8
  return value and (size < 8 and value & (1 << 8 * size) - 1 or value)
end

---Whether a result above zero may be a count, and so a success: errors are negative, as with
---`-errno`, or the spec names none.
---@param family Family
---@return boolean
local function may_count(family)
  local result = family.result --[[@as Result]]
  local entity = types.strip(result.type).entity
  if not entity or family.scope:evaluate(result.ok) ~= 0 then
    return false
  end
  for _, error in pairs { result.unsupported, result.out_of_range } do
    local value = family.scope:evaluate(error)
    if value and value >= 0 or not value and not error:find("^[( ]*%-") then
      return false
    end
  end
  return entity.signed
    or entity.kind == "enum" and (result.unsupported or result.out_of_range) ~= nil
end

---A plain `int` is also the type of a count or a truth, which a status could be taken for.
---@param family Family
---@param slot Member one that returns the family's result
---@param at Position
local function require_status(family, slot, at)
  local is_plain = types.class(slot.returns) == "integer" and slot.returns.entity.kind ~= "typedef"
  local answer = is_plain and conventions.answer(slot)
  if answer == "truth" or answer and not may_count(family) then
    local message = '%s may return a %s rather than a status: if so, add failure = "..." to it, with'
      .. " a value that the host takes as an error, and if not, failure = %q"
    local status = family.result.unsupported or family.result.out_of_range or "..."
    family.scope.diagnostics:error(at, message, slot.name, answer, status)
  end
end

---What follows a result in the condition that it is a success; nil if the result cannot tell.
---@param family Family
---@param slot Member
---@param newer Member the same slot in the step's newer version
---@return string?
local function success_test(family, slot, newer)
  local failure = types.class(slot.returns) ~= "void" and results.failure(slot, newer)
  local usual = family.result
  local is_status = usual and (not failure or failure == (usual.unsupported or usual.out_of_range))
  if usual and is_status and has_usual_type(family, slot) then
    return usual.success
  end
  local is_constant = failure and (failure:find("^%-?[%w_]+$") or family.scope:evaluate(failure))
  if is_constant and (types.is_integer(slot.returns) or types.pointee(slot.returns)) then
    return ("!= (%s)(%s)"):format(types.spell(types.unqualified(slot.returns)), failure)
  end
end

---Settles which of the family's results are a success, and that its refusals are not.
---@param family Family
function results.settle_family(family)
  local result = family.result
  if not result then
    return
  end
  local ok = result.ok:find("^%-?[%w_]+$") and result.ok or "(" .. result.ok .. ")"
  result.success = may_count(family) and ">= 0" or "== " .. ok
  for _, word in ipairs { "unsupported", "out_of_range" } do
    local value = result[word] and value_in(family, result[word], result.type)
    if result[word] == result.ok or value and value == value_in(family, result.ok, result.type) then
      local message = "%s is the same as ok in a '%s', so a refused call would look like success"
      family.scope.diagnostics:error(family.at, message, word, types.spell(result.type))
    end
  end
end

---@param family Family
---@param slot Member
function results.check_failure(family, slot)
  local value = slot.failure and family.scope:evaluate(slot.failure)
  if value and value ~= 0 and value ~= 1 and types.class(slot.returns) == "bool" then
    local message = "the failure of %s is %s, which a bool holds as true: write true or false"
    family.scope.diagnostics:error(slot.at, message, slot.name, slot.failure)
  end
end

---Whether one `failure` can serve two versions of a slot.
---@param slot Member
---@param other? Member
---@return boolean
local function return_alike(slot, other)
  local are_integers = other
    and types.class(slot.returns) == "integer"
    and types.class(other.returns) == "integer"
  return are_integers
    or other ~= nil and types.identity(slot.returns) == types.identity(other.returns)
end

---A slot's `failure`. What a version first declares holds for the one before too.
---@param slot Member
---@param newer? Member the same slot, if the step's other side is newer
---@return string?
function results.failure(slot, newer)
  return slot.failure or newer and return_alike(slot, newer) and newer.failure or nil
end

---How the plugin's result becomes the host's.
---@param planner CallPlanner
function results.plan(planner)
  local call, family = planner.call, planner.values.expressions.family
  local host, plugin, returns = call.host, call.plugin, planner.newer.change.returns
  call.success = success_test(family, plugin, planner.newer)
  if call.fills[1] and results.is_usual(family, plugin) and not planner.newer.failure then
    require_status(family, plugin, planner.newer.at)
  end
  if types.class(host.returns) == "void" then
    local can_fail = call.success or plugin.failure and types.class(plugin.returns) ~= "void"
    call.failures = host.failure and can_fail and { host = host.failure, plugin = plugin.failure }
      or nil
    return
  elseif types.class(plugin.returns) == "void" then
    call.returns = planner:expression(returns or "0", "returns", nil, host.returns)
    return not returns
      and planner:error(
        '%s changes its result: add returns = "..." for a plugin that has none',
        planner.newer.name
      )
  end
  call.result = planner.values:plan(plugin.returns, host.returns)
  local same_meaning = results.is_usual(family, host) == results.is_usual(family, plugin)
    or results.failure(planner.newer.previous, planner.newer) ~= nil
      and planner.newer.failure ~= nil
  if not call.result or not (same_meaning or call.result.kind == "same") then
    local older, newer =
      types.spell(planner.newer.previous.returns), types.spell(planner.newer.returns)
    planner:error(
      "%s changes its result from '%s' to '%s', which needs adapters",
      planner.newer.name,
      older,
      newer
    )
  end
  local ours, theirs = results.failure(host, planner.newer), results.failure(plugin, planner.newer)
  if ours and theirs and call.result and types.is_integer(plugin.returns) then
    local is_alike = ours == theirs and call.result.kind == "same"
    call.failures = not is_alike and { host = ours, plugin = theirs } or nil
  end
end

---An older host expects the work to be done when the call returns, and the plugin gives a request.
---@param planner CallPlanner
function results.wait(planner)
  local call, text = planner.call, planner.newer.change.wait
  local name = text:match("^%s*([%w_]+)%s*%b()%s*$")
  local poll = planner.step.plugin.table.by_name[name]
  local requests = lists.map(call.arguments, function(argument)
    local is_request = argument.kind == "scratch"
      and not argument.length
      and types.pointee(types.pointee(argument.param.type) --[[@as CType]])
    return is_request and argument.name or nil
  end)
  local has_done = lists.by_name(call.plugin.params).done or planner.variables.done
  planner.variables = lists.copy(planner.variables, lists.set { "done", requests[1] })
  local checked, expression = planner:expression(text, "wait")
  local family = planner.values.expressions.family
  if
    not (
      poll
      and poll.is_slot
      and #requests == 1
      and expression.uses[requests[1]]
      and expression.uses.done
    ) or has_done
  then
    planner:error(
      'wait calls a slot with the one request that %s gains, as in "test(request, &done)"',
      planner.newer.name
    )
  elseif not (call.success and results.is_usual(family, poll)) then
    planner:error(
      "for wait, %s and %s have to return the family's result",
      planner.newer.name,
      name
    )
  end
  call.wait = { slot = name, request = requests[1], call = checked }
end

---What a slot returns when the step does not call the plugin, or gives up after the call.
---@param family Family
---@param bridge Bridge
---@param refusal Refusal
---@param at Position
---@param is_rare? boolean only a lack of memory or an absurd length leads to it
---@return string? result for a slot that returns nothing, what it does before it returns
function results.refusal(family, bridge, refusal, at, is_rare)
  local slot, other, diagnostics = bridge.slot, bridge.counterpart, family.scope.diagnostics
  local failure = results.failure(slot, other and other.previous == slot and other or nil)
  at = return_alike(slot, other) and at or slot.at
  if failure then
    return failure
  elseif results.is_usual(family, slot) then
    require_status(family, slot, at)
    return family.result[refusal]
      or diagnostics:error(family.at, "result needs %s, for %s", refusal, slot.name)
  elseif types.class(slot.returns) ~= "void" then
    local message = "%s cannot always be served, and returns '%s': add failure = \"...\" to it, with"
      .. " a value that the host takes as an error"
    diagnostics:error(at, message, slot.name, types.spell(slot.returns))
  elseif is_rare then
    return "__builtin_abort()"
  else
    local message = '%s cannot always be served, and has no result to say so: add failure = "..."'
      .. ' to it, with what to do then, such as "abort()"'
    diagnostics:error(at, message, slot.name)
  end
end

---What a slot returns when it succeeds without calling the plugin.
---@param family Family
---@param slot Member
---@param given? string the change's `returns`
---@param at Position
---@return string? result "" for a slot that returns nothing
function results.success(family, slot, given, at)
  if types.class(slot.returns) == "void" then
    return ""
  elseif results.is_usual(family, slot) then
    return given or family.result.ok
  end
  local message = "%s can succeed without the plugin, and returns '%s': add returns = \"...\""
  return given or family.scope.diagnostics:error(at, message, slot.name, types.spell(slot.returns))
end

---Whether the plugin's slot of a bridge, or one further on, may be a step that refuses.
---@param steps table<Version, Step> of one direction, by host
---@param step Step
---@param bridge Bridge
---@return boolean
local function is_refused_further_on(steps, step, bridge)
  local onward = steps[step.plugin]
  for _, other in ipairs(onward and onward.bridges or {}) do
    if other.slot == bridge.counterpart then
      local refuses = other.results.unsupported or other.results.out_of_range
      return refuses ~= nil or is_refused_further_on(steps, onward, other)
    end
  end
  return false
end

---A slot that returns nothing must not swallow the refusal of a later step, which has a result.
---@param family Family with its steps planned
function results.check_swallowed(family)
  local steps = { up = {}, down = {} }
  for _, step in ipairs(family.steps) do
    steps[step.direction][step.host] = step
  end
  for _, step in ipairs(family.steps) do
    for _, bridge in ipairs(step.bridges) do
      local call = bridge.call
      local swallows = call
        and types.class(call.host.returns) == "void"
        and types.class(call.plugin.returns) ~= "void"
      if swallows and is_refused_further_on(steps[step.direction], step, bridge) then
        results.refusal(family, bridge, "unsupported", bridge.slot.at)
      end
    end
  end
end

return results
