-- A family's contract.lua: what its slots do with handles and requests. It holds for all versions,
-- so it goes by names. A name has to exist in at least one, and follows a `was` both ways.
-- docs/contracts.md has the words.
local collectives = require("tenon.collectives")
local lists = require("tenon.lists")
local shapes = require("tenon.shapes")
local types = require("tenon.c.types")

local contract = {}

local MOST_KINDS = 32
local LONGEST_NAME = 4096

local name, names = shapes.name, shapes.names
local kind = {
  items = "strings",
  attributes = {
    created_by = names,
    closed_by = names,
    cancels = shapes.flag,
    loose = shapes.flag,
    lasting = shapes.flag,
  },
}
local buffer = shapes.table { any_key = shapes.expression, example = '{ handle = "64" }' }
local callbacks = shapes.table { any_key = shapes.text, example = '{ table = "callbacks_t" }' }

---@type table<string, Word>
contract.words = lists.copy(collectives.words, {
  handle = kind,
  request = kind,
  results = { bare = true, items = "strings", attributes = {} },
  show = { bare = true, items = "strings", attributes = {} },
  fact = {
    attributes = { from = shapes.table { any_key = shapes.expression, example = '{ v1 = "8" }' } },
  },
  call = {
    attributes = {
      bytes = name,
      sends = name,
      receives = name,
      retry = name,
      busy = shapes.expression,
      offers = buffer,
      joins = buffer,
      optional = names,
      ignore = names,
      callbacks = callbacks,
    },
  },
  poll = { attributes = { done = name, busy = shapes.expression, bytes = name, ignore = names } },
})

---@class ObjectKind
---@field name string
---@field number integer from 0
---@field is_request boolean
---@field cancels? boolean
---@field loose? boolean
---@field lasting? boolean

---A parameter or a result, with what the contract says of it.
---@class TracedArgument: Parameter
---@field roles table<string, boolean?> by the runtime's names, less TENON_
---@field kinds ObjectKind[]
---@field optional? boolean
---@field ignored? boolean
---@field shown? boolean a trace may hold what it points to
---@field name_size? integer of the connection's name that it points to
---@field callbacks? CallbackTable

---A slot at one version, or a callback.
---@class TracedCall
---@field name string
---@field names string[] its own, and those that it has in other versions
---@field type CType the function
---@field arguments TracedArgument[] the last is the result, named "return"
---@field by_name table<string, TracedArgument> also by their names in other versions
---@field has_result boolean it returns the family's result
---@field events Event[]
---@field is_poll? boolean
---@field is_callback? boolean
---@field busy? string

---@class CallbackTable
---@field struct Struct
---@field calls TracedCall[]

---@class Contract
---@field kinds ObjectKind[]
---@field results Constant[] names for the values of a result that is no enum
---@field calls table<Member, TracedCall> for each slot that can be wrapped
---@field callbacks CallbackTable[]
---@field facts { name: string, values: table<Version, integer> }[]
---@field shown table<string, boolean> the names that `show` lists, for the fields among them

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
local function value_type(argument)
  local is_indirect = argument.name ~= "return" and (argument.flow ~= "in" or argument.length)
  return is_indirect and types.pointee(argument.type) or argument.type
end

---@param type CType
---@return boolean
local function is_word(type)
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
---@param type_name string
---@return CallbackTable?
function Resolver:callback_table(declaration, type_name)
  local lineage = self.family.scope:find_type(type_name)
  local newest = self.family.versions[#self.family.versions].number
  if not lineage or lineage.kind ~= "lineage" then
    local hint = self.diagnostics:suggest(type_name, self.family.scope.types)
    self.diagnostics:error(declaration.at, "callbacks: '%s' is not a struct%s", type_name, hint)
    return nil
  end
  local struct = lineage.first
  if (lineage.at_version[newest] or struct).layout ~= struct.layout then
    self.diagnostics:error(declaration.at, "callbacks: '%s' differs between versions", type_name)
    return nil
  end
  for _, known in ipairs(self.contract.callbacks) do
    if known.struct == struct then
      return known
    end
  end
  local calls = lists.map(struct.members, function(field)
    local target = types.pointee(field.type)
    local type = target and types.strip(target)
    local call = type and type.kind == "function" and self:add_call(field.name, type, type.params)
    if call then
      call.is_callback = true
    end
    return call or nil
  end)
  if #calls == 0 then
    self.diagnostics:error(declaration.at, "callbacks: '%s' holds no function pointer", type_name)
  end
  table.insert(self.contract.callbacks, { struct = struct, calls = calls })
  return self.contract.callbacks[#self.contract.callbacks]
end

---@param declaration Declaration
function Resolver:find_callbacks(declaration)
  local tables = declaration.attributes.callbacks
  for _, param in ipairs(self.by_name[declaration.text] and lists.keys(tables) or {}) do
    local callback_table = self:callback_table(declaration, tables[param])
    self:mark(declaration, "callbacks", param, function(argument)
      argument.callbacks, argument.ignored = callback_table, true
      return not (types.pointee(argument.type) and argument.flow == "in") and "an input pointer"
        or nil
    end)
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

---@param declaration Declaration
---@param word "offers"|"joins"
function Resolver:mark_connection(declaration, word)
  local sizes = declaration.attributes[word]
  for i, param in ipairs(lists.keys(sizes)) do
    local size = self:evaluate(declaration, word, sizes[param])
    if i > 1 or (size and (size < 1 or size > LONGEST_NAME)) then
      local message = "%s takes one buffer, of 1 to %d bytes"
      self.diagnostics:error(declaration.at, message, word, LONGEST_NAME)
    end
    self:mark(declaration, word, param, function(argument)
      argument.roles[word:upper()], argument.name_size, argument.ignored = true, size, true
      return not types.pointee(argument.type) and "a pointer" or nil
    end)
  end
end

---@param declaration Declaration
function Resolver:mark_values(declaration)
  local attributes, counts = declaration.attributes, 0
  for _, word in ipairs { "bytes", "sends", "receives" } do
    if attributes[word] then
      counts = counts + 1
      self:mark(declaration, word, attributes[word], function(argument)
        argument.roles.BYTES, argument.roles[word:upper()] = true, true
        return not types.is_integer(value_type(argument))
            and "an integer, an output of one or an array with a length"
          or nil
      end)
    end
  end
  if counts > 1 then
    self.diagnostics:error(declaration.at, "give only one of bytes, sends and receives")
  end
  for _, word in ipairs { "done", "retry" } do
    if attributes[word] then
      self:mark(declaration, word, attributes[word], function(argument)
        argument.roles[word:upper()] = true
        local suits = argument.flow ~= "in"
          and not argument.length
          and is_word(value_type(argument))
        return not suits and "an output of one integer or pointer" or nil
      end)
    end
  end
end

---@param declaration Declaration
function Resolver:describe_call(declaration)
  local attributes, at = declaration.attributes, declaration.at
  local calls = self:calls_named(at, declaration.text)
  if #calls == 0 then
    return
  end
  if attributes.busy and attributes.done then
    self.diagnostics:error(at, "give either done or busy")
  elseif attributes.busy then
    self:evaluate(declaration, "busy", attributes.busy)
  end
  for _, call in ipairs(calls) do
    call.is_poll, call.busy = declaration.word == "poll", attributes.busy
    if call.busy and not is_word(call.by_name["return"].type) then
      self.diagnostics:error(at, "busy needs %s to return an integer or a pointer", call.name)
    end
  end
  self:mark_values(declaration)
  self:mark_connection(declaration, "offers")
  self:mark_connection(declaration, "joins")
  for _, param in ipairs(attributes.optional or {}) do
    self:mark(declaration, "optional", param, function(argument)
      argument.optional = true
    end)
  end
  for _, param in ipairs(attributes.ignore or {}) do
    self:mark(declaration, "ignore", param, function(argument)
      argument.ignored = true
    end)
  end
end

---The three ways to name an argument: `param`, `slot.param`, and its value's type.
---@param call TracedCall
---@param argument TracedArgument
---@return string[]
local function spellings(call, argument)
  local found = { value_type(argument).name }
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

---@param declaration Declaration
---@param its_kind ObjectKind
function Resolver:find_arguments(declaration, its_kind)
  self:each_listed(declaration, {}, function(call, argument)
    if not is_word(value_type(argument)) then
      local message = "'%s' of %s cannot be a %s: it is neither a pointer nor an integer"
      return self.diagnostics:error(
        declaration.at,
        message,
        argument.name,
        call.name,
        declaration.word
      )
    end
    table.insert(argument.kinds, its_kind)
    argument.roles.USES = argument.flow == "in" or nil
    argument.roles.CREATES = argument.flow ~= "in" and not argument.length or nil
  end)
end

---@param fields { name?: string, type: CType }[]
---@param known table<string, boolean> gets their names, and those of the fields inside them
---@param seen table<any, boolean>
local function add_field_names(fields, known, seen)
  seen[fields] = true
  for _, field in ipairs(fields) do
    local type = types.strip(field.type)
    while type.to or type.of do
      type = types.strip(type.to or type.of --[[@as CType]])
    end
    local inner = type.fields or types.struct(type) and types.struct(type).members
    for _, each in ipairs(inner or {}) do
      known[each.name or ""] = true
    end
    if inner and not seen[inner] then
      add_field_names(inner, known, seen)
    end
  end
end

---@param declaration Declaration
function Resolver:show(declaration)
  local known, seen = {}, {}
  for _, call in ipairs(self.all) do
    add_field_names(call.arguments, known, seen)
  end
  self:each_listed(declaration, known, function(_, argument)
    argument.shown = true
  end)
  self.contract.shown = lists.set(declaration.items)
end

---The first input of a call that is one object of a kind.
---@param call TracedCall
---@param test fun(kind: ObjectKind): boolean
---@return TracedArgument?
local function input_of(call, test)
  for _, argument in ipairs(call.arguments) do
    for _, its_kind in
      ipairs(argument.flow == "in" and not argument.length and argument.kinds or {})
    do
      if test(its_kind) then
        return argument
      end
    end
  end
end

---@param declaration Declaration
---@param its_kind ObjectKind
---@param word "created_by"|"closed_by"
function Resolver:mark_life(declaration, its_kind, word)
  for _, slot in ipairs(declaration.attributes[word] or {}) do
    local found = not self.by_name[slot]
    for _, call in ipairs(self:calls_named(declaration.at, slot)) do
      local argument = input_of(call, function(other)
        return other == its_kind
      end)
      if argument and word == "created_by" then
        argument.roles.USES, argument.roles.CREATES = nil, true
      elseif argument then
        argument.roles.CLOSES = true
      end
      found = found or argument ~= nil
    end
    if not found then
      local message = "%s names %s, which takes no %s"
      self.diagnostics:error(declaration.at, message, word, slot, its_kind.name)
    end
  end
end

---@param declaration Declaration
function Resolver:declare_kind(declaration)
  local kinds, at = self.contract.kinds, declaration.at
  if not declaration.text:find("^[%w_][%w_ ]*$") then
    self.diagnostics:error(at, "a %s's name has only letters, digits and spaces", declaration.word)
  elseif #declaration.items == 0 then
    local message = "list the parameters or the type that are a %s"
    self.diagnostics:error(at, message, declaration.text)
  elseif #kinds == MOST_KINDS then
    self.diagnostics:error(at, "over the limit of %d kinds of handle and request", MOST_KINDS)
  else
    local its_kind = {
      name = declaration.text,
      number = #kinds,
      is_request = declaration.word == "request",
      cancels = declaration.attributes.cancels,
      loose = declaration.attributes.loose,
      lasting = declaration.attributes.lasting or declaration.attributes.loose,
    }
    table.insert(kinds, its_kind)
    self:find_arguments(declaration, its_kind)
    self:mark_life(declaration, its_kind, "created_by")
    self:mark_life(declaration, its_kind, "closed_by")
  end
end

---A poll is about its request, which it finishes, or else about its first handle.
---@param call TracedCall
local function find_polled(call)
  local request = input_of(call, function(its_kind)
    return its_kind.is_request
  end)
  local can_finish = call.busy ~= nil
  for _, argument in ipairs(call.arguments) do
    can_finish = can_finish or argument.roles.DONE == true
  end
  if request then
    request.roles.POLLED, request.roles.CLOSES = true, can_finish or nil
  end
end

---@param call TracedCall
---@param at Position
function Resolver:check_call(call, at)
  local closed = 0
  for _, argument in ipairs(call.arguments) do
    closed = closed + (argument.roles.CLOSES and 1 or 0)
    if argument.roles.CREATES and #argument.kinds > 1 then
      local message = "%s cannot create '%s' as both a %s and a %s"
      local first, second = argument.kinds[1].name, argument.kinds[2].name
      self.diagnostics:error(at, message, call.name, argument.name, first, second)
    end
  end
  if closed > 1 then
    self.diagnostics:error(at, "%s closes %d things; a slot may close one", call.name, closed)
  end
end

---@param declaration Declaration
function Resolver:name_results(declaration)
  local scope = self.family.scope
  for _, item in ipairs(declaration.items) do
    local constant = scope:find("values", item)
    if constant and constant.value then
      table.insert(self.contract.results, constant)
    else
      local hint = self.diagnostics:suggest(item, scope.values)
      self.diagnostics:error(declaration.at, "'%s' is not an integer constant%s", item, hint)
    end
  end
end

---A value holds from its version until the next one that is given.
---@param declaration Declaration
function Resolver:declare_fact(declaration)
  local from, at, versions =
    lists.copy(declaration.attributes.from or {}), declaration.at, self.family.versions
  local fact, value = { name = declaration.text, values = {} }, nil
  if not fact.name:find("^[%a_][%w_]*$") then
    self.diagnostics:error(at, "a fact's name is a C identifier")
  elseif not from["v" .. versions[1].number] then
    self.diagnostics:error(
      at,
      'give %s from the first version: from = { v%d = "..." }',
      fact.name,
      versions[1].number
    )
  end
  for _, version in ipairs(versions) do
    local key = "v" .. version.number
    value = from[key] and self:evaluate(declaration, key, from[key]) or value
    fact.values[version], from[key] = value, nil
  end
  for _, key in ipairs(lists.keys(from)) do
    self.diagnostics:error(at, "from names '%s', which is not a version", key)
  end
  table.insert(self.contract.facts, fact)
end

---Runs once the family's versions are resolved. The result becomes `family.contract`.
---@param family Family
---@param declarations Declaration[]
---@param diagnostics Diagnostics
---@return Contract
function contract.resolve(family, declarations, diagnostics)
  local resolved = { kinds = {}, results = {}, calls = {}, callbacks = {}, shown = {}, facts = {} }
  local self = { family = family, diagnostics = diagnostics, contract = resolved }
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

  local steps = { call = {}, kind = {}, results = {}, show = {}, fact = {}, event = {} }
  local step_of = { poll = "call", handle = "kind", request = "kind" }
  local seen = {}
  for _, declaration in ipairs(declarations) do
    local step = collectives.words[declaration.word] and "event"
      or step_of[declaration.word]
      or declaration.word
    local key = ("%s %s %s"):format(step, declaration.text, declaration.attributes.within)
    if seen[key] then
      diagnostics:error(declaration.at, "duplicate %s '%s'", declaration.word, declaration.text)
    else
      table.insert(steps[step], declaration)
    end
    seen[key] = true
  end
  for _, pass in ipairs {
    { steps.results, Resolver.name_results },
    { steps.call, Resolver.find_callbacks },
    { steps.call, Resolver.describe_call },
    { steps.kind, Resolver.declare_kind },
    { steps.event, collectives.declare },
    { steps.show, Resolver.show },
    { steps.fact, Resolver.declare_fact },
  } do
    for _, declaration in ipairs(pass[1]) do
      pass[2](self, declaration)
    end
  end
  for _, call in ipairs(#steps.kind > 0 and self.all or {}) do
    if call.is_poll then
      find_polled(call)
    end
    self:check_call(call, steps.kind[#steps.kind].at)
  end
  return resolved
end

return contract
