-- The words `handle` and `request`: which calls create, use and close each kind of object.
local Resolver = require("tenon.contract.resolver")
local shapes = require("tenon.shapes")

local kinds = {}

local MOST_KINDS = 32

local is_word, value_type = Resolver.is_word, Resolver.value_type
local kind = {
  items = "strings",
  attributes = {
    created_by = shapes.names,
    closed_by = shapes.names,
    cancels = shapes.flag,
    loose = shapes.flag,
    lasting = shapes.flag,
  },
}

---@type table<string, Word>
kinds.words = { handle = kind, request = kind }

---@class ObjectKind
---@field name string
---@field number integer from 0
---@field is_request boolean
---@field cancels? boolean
---@field loose? boolean
---@field lasting? boolean

---@param resolver ContractResolver
---@param declaration Declaration
---@param its_kind ObjectKind
local function find_arguments(resolver, declaration, its_kind)
  resolver:each_listed(declaration, {}, function(call, argument)
    if not is_word(value_type(argument)) then
      local message = "'%s' of %s cannot be a %s: it is neither a pointer nor an integer"
      return resolver.diagnostics:error(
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

---@param resolver ContractResolver
---@param declaration Declaration
---@param its_kind ObjectKind
---@param word "created_by"|"closed_by"
local function mark_life(resolver, declaration, its_kind, word)
  for _, slot in ipairs(declaration.attributes[word] or {}) do
    local found = not resolver.by_name[slot]
    for _, call in ipairs(resolver:calls_named(declaration.at, slot)) do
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
      resolver.diagnostics:error(declaration.at, message, word, slot, its_kind.name)
    end
  end
end

---@param resolver ContractResolver
---@param declaration Declaration
function kinds.declare(resolver, declaration)
  local known, at = resolver.contract.kinds, declaration.at
  if not declaration.text:find("^[%w_][%w_ ]*$") then
    resolver.diagnostics:error(
      at,
      "a %s's name has only letters, digits and spaces",
      declaration.word
    )
  elseif #declaration.items == 0 then
    local message = "list the parameters or the type that are a %s"
    resolver.diagnostics:error(at, message, declaration.text)
  elseif #known == MOST_KINDS then
    resolver.diagnostics:error(at, "over the limit of %d kinds of handle and request", MOST_KINDS)
  else
    local its_kind = {
      name = declaration.text,
      number = #known,
      is_request = declaration.word == "request",
      cancels = declaration.attributes.cancels,
      loose = declaration.attributes.loose,
      lasting = declaration.attributes.lasting or declaration.attributes.loose,
    }
    table.insert(known, its_kind)
    find_arguments(resolver, declaration, its_kind)
    mark_life(resolver, declaration, its_kind, "created_by")
    mark_life(resolver, declaration, its_kind, "closed_by")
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

---@param resolver ContractResolver
---@param call TracedCall
---@param at Position
local function check_call(resolver, call, at)
  local closed = 0
  for _, argument in ipairs(call.arguments) do
    closed = closed + (argument.roles.CLOSES and 1 or 0)
    if argument.roles.CREATES and #argument.kinds > 1 then
      local message = "%s cannot create '%s' as both a %s and a %s"
      local first, second = argument.kinds[1].name, argument.kinds[2].name
      resolver.diagnostics:error(at, message, call.name, argument.name, first, second)
    end
  end
  if closed > 1 then
    resolver.diagnostics:error(at, "%s closes %d things; a slot may close one", call.name, closed)
  end
end

---Runs once every kind is declared.
---@param resolver ContractResolver
---@param at Position
function kinds.finish(resolver, at)
  for _, call in ipairs(resolver.all) do
    if call.is_poll then
      find_polled(call)
    end
    check_call(resolver, call, at)
  end
end

return kinds
