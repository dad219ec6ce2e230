-- Finds the calls and the arguments that a contract names. A name has to exist in at least one
-- version, and follows a `was` both ways.
local lists = require("tenon.lists")
local types = require("tenon.c.types")

---@class ContractResolver
---@field family Family
---@field diagnostics Diagnostics
---@field contract Contract
---@field all TracedCall[]
---@field by_name table<string, TracedCall[]>
local Resolver = {}
Resolver.__index = Resolver

---@param call_name string
---@param call TracedCall
function Resolver:answer_to(call_name, call)
  self.by_name[call_name] = self.by_name[call_name] or {}
  table.insert(self.by_name[call_name], call)
  table.insert(call.names, call_name)
end

---@param call_name string
---@param type CType
---@param params { name?: string, type: CType, flow?: string, length?: string }[]
---@return TracedCall? call nil if a wrapper could not pass its arguments on
function Resolver:add_call(call_name, type, params)
  if type.variadic or #params >= 64 then
    return nil
  end
  local arguments = {}
  for i, param in ipairs(params) do
    local given = { name = param.name or "arg" .. i, flow = param.flow or "in" }
    arguments[i] = lists.copy(param, given)
  end
  table.insert(arguments, { name = "return", type = type.returns, flow = "out" })
  for _, argument in ipairs(arguments) do
    argument.roles, argument.kinds = {}, {}
  end
  local result = self.family.result
  local call = {
    name = call_name,
    names = {},
    events = {},
    type = type,
    arguments = arguments,
    by_name = lists.by_name(arguments),
    has_result = result ~= nil and types.is_integer(result.type) and types.spell(
      types.unqualified(type.returns)
    ) == types.spell(result.type),
  }
  self:answer_to(call_name, call)
  table.insert(self.all, call)
  return call
end

---All that each slot and parameter is called in any version.
---@param family Family
---@return table<Member|Parameter, table<string, boolean>>
local function find_aliases(family)
  local aliases = {}
  for _, version in ipairs(family.versions) do
    for _, member in ipairs(version.members) do
      for _, named in ipairs(lists.extend({ member }, member.params or {})) do
        aliases[named] = aliases[named] or aliases[named.previous] or {}
        aliases[named][named.name] = true
      end
    end
  end
  return aliases
end

---@param version Version
---@param slot Member
---@param aliases table<Member|Parameter, table<string, boolean>>
function Resolver:add_slot(version, slot, aliases)
  local call = self:add_call(slot.name, slot.type.to, slot.params)
  if not call then
    return
  end
  call.has_result = call.has_result and not slot.failure
  self.contract.calls[slot] = call
  -- A name that this version has given to something else means that.
  for alias in pairs(aliases[slot]) do
    if not version.table.by_name[alias] then
      self:answer_to(alias, call)
    end
  end
  for i, param in ipairs(slot.params) do
    for alias in pairs(aliases[param]) do
      call.by_name[alias] = call.by_name[alias] or call.arguments[i]
    end
  end
end

---@param at Position
---@param slot string
---@return TracedCall[]
function Resolver:calls_named(at, slot)
  if not self.by_name[slot] then
    local hint = self.diagnostics:suggest(slot, self.by_name)
    self.diagnostics:error(at, "no version has a slot '%s' that can be wrapped%s", slot, hint)
  end
  return self.by_name[slot] or {}
end

---The type of the value that an argument carries: behind the pointer, for an output or an array.
---@param argument TracedArgument
---@return CType
function Resolver.value_type(argument)
  local is_indirect = argument.name ~= "return" and (argument.flow ~= "in" or argument.length)
  return is_indirect and types.pointee(argument.type) or argument.type
end

---@param type CType
---@return boolean
function Resolver.is_word(type)
  return types.is_integer(type) or types.class(type) == "pointer"
end

---Marks an argument in each version of a slot that has it.
---@param declaration Declaration
---@param word string
---@param param string
---@param mark fun(argument: TracedArgument): string? gives what it should have been, if it does not suit
function Resolver:mark(declaration, word, param, mark)
  local known, slot = {}, declaration.text
  for _, call in ipairs(self.by_name[slot]) do
    known = lists.copy(known, call.by_name)
    local expected = call.by_name[param] and mark(call.by_name[param])
    if expected then
      local message = "%s names '%s' of %s, which is not %s"
      self.diagnostics:error(declaration.at, message, word, param, slot, expected)
    end
  end
  if not known[param] then
    local message = "%s names '%s', which is not a parameter of %s%s"
    local hint = self.diagnostics:suggest(param, known)
    self.diagnostics:error(declaration.at, message, word, param, slot, hint)
  end
end

---@param declaration Declaration
---@param word string
---@param expression string
---@return integer?
function Resolver:evaluate(declaration, word, expression)
  local value, problem = self.family.scope:evaluate(expression)
  if not value then
    self.diagnostics:error(declaration.at, "%s = '%s': %s", word, expression, problem)
  end
  return value
end

---The three ways to name an argument: `param`, `slot.param`, and its value's type.
---@param call TracedCall
---@param argument TracedArgument
---@return string[]
local function spellings(call, argument)
  local found = { Resolver.value_type(argument).name }
  for param, named in pairs(call.by_name) do
    if named == argument then
      table.insert(found, param)
      for _, slot in ipairs(call.names) do
        table.insert(found, slot .. "." .. param)
      end
    end
  end
  return found
end

---Calls `visit` for each argument that a declaration lists. An item that names nothing is an error.
---@param declaration Declaration
---@param known table<string, boolean> other names that it may list
---@param visit fun(call: TracedCall, argument: TracedArgument)
function Resolver:each_listed(declaration, known, visit)
  local wanted = lists.set(declaration.items)
  for _, call in ipairs(self.all) do
    for _, argument in ipairs(call.arguments) do
      local matches = false
      for _, spelling in ipairs(spellings(call, argument)) do
        known[spelling], matches = true, matches or wanted[spelling]
      end
      if matches and not argument.ignored then
        visit(call, argument)
      end
    end
  end
  for _, item in ipairs(declaration.items) do
    if not known[item] then
      local hint = self.diagnostics:suggest(item, known)
      self.diagnostics:error(declaration.at, "'%s' names no parameter and no type%s", item, hint)
    end
  end
end

---@param family Family
---@param diagnostics Diagnostics
---@param contract Contract gets a call for each slot
---@return ContractResolver
function Resolver.new(family, diagnostics, contract)
  local self = { family = family, diagnostics = diagnostics, contract = contract }
  self.all, self.by_name = {}, {}
  setmetatable(self, Resolver)
  local aliases = find_aliases(family)
  for _, version in ipairs(family.versions) do
    for _, slot in ipairs(version.members) do
      if slot.is_slot then
        self:add_slot(version, slot, aliases)
      end
    end
  end
  return self
end

return Resolver
