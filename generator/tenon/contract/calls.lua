-- The words `call` and `poll`: what the arguments of one slot say about its work.
local Resolver = require("tenon.contract.resolver")
local lists = require("tenon.lists")
local shapes = require("tenon.shapes")
local types = require("tenon.c.types")

local calls = {}

local LONGEST_NAME = 4096

local is_word, value_type = Resolver.is_word, Resolver.value_type
local name, names = shapes.name, shapes.names
local buffer = shapes.table { any_key = shapes.expression, example = '{ handle = "64" }' }
local callbacks = shapes.table { any_key = shapes.text, example = '{ table = "callbacks_t" }' }

---@type table<string, Word>
calls.words = {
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
}

---@param resolver ContractResolver
---@param declaration Declaration
---@param type_name string
---@return CallbackTable?
local function find_table(resolver, declaration, type_name)
  local lineage = resolver.family.scope:find_type(type_name)
  local newest = resolver.family.versions[#resolver.family.versions].number
  if not lineage or lineage.kind ~= "lineage" then
    local hint = resolver.diagnostics:suggest(type_name, resolver.family.scope.types)
    resolver.diagnostics:error(declaration.at, "callbacks: '%s' is not a struct%s", type_name, hint)
    return nil
  end
  local struct = lineage.first
  if (lineage.at_version[newest] or struct).layout ~= struct.layout then
    resolver.diagnostics:error(
      declaration.at,
      "callbacks: '%s' differs between versions",
      type_name
    )
    return nil
  end
  for _, known in ipairs(resolver.contract.callbacks) do
    if known.struct == struct then
      return known
    end
  end
  local members = lists.map(struct.members, function(field)
    local target = types.pointee(field.type)
    local type = target and types.strip(target)
    local call = type
      and type.kind == "function"
      and resolver:add_call(field.name, type, type.params)
    if call then
      call.is_callback = true
    end
    return call or nil
  end)
  if #members == 0 then
    resolver.diagnostics:error(
      declaration.at,
      "callbacks: '%s' holds no function pointer",
      type_name
    )
  end
  table.insert(resolver.contract.callbacks, { struct = struct, calls = members })
  return resolver.contract.callbacks[#resolver.contract.callbacks]
end

---@param resolver ContractResolver
---@param declaration Declaration
function calls.find_callbacks(resolver, declaration)
  local tables = declaration.attributes.callbacks
  for _, param in ipairs(resolver.by_name[declaration.text] and lists.keys(tables) or {}) do
    local callback_table = find_table(resolver, declaration, tables[param])
    resolver:mark(declaration, "callbacks", param, function(argument)
      argument.callbacks, argument.ignored = callback_table, true
      return not (types.pointee(argument.type) and argument.flow == "in") and "an input pointer"
        or nil
    end)
  end
end

---@param resolver ContractResolver
---@param declaration Declaration
---@param word "offers"|"joins"
local function mark_connection(resolver, declaration, word)
  local sizes = declaration.attributes[word]
  for i, param in ipairs(lists.keys(sizes)) do
    local size = resolver:evaluate(declaration, word, sizes[param])
    if i > 1 or (size and (size < 1 or size > LONGEST_NAME)) then
      local message = "%s takes one buffer, of 1 to %d bytes"
      resolver.diagnostics:error(declaration.at, message, word, LONGEST_NAME)
    end
    resolver:mark(declaration, word, param, function(argument)
      argument.roles[word:upper()], argument.name_size, argument.ignored = true, size, true
      return not types.pointee(argument.type) and "a pointer" or nil
    end)
  end
end

---@param resolver ContractResolver
---@param declaration Declaration
local function mark_values(resolver, declaration)
  local attributes, counts = declaration.attributes, 0
  for _, word in ipairs { "bytes", "sends", "receives" } do
    if attributes[word] then
      counts = counts + 1
      resolver:mark(declaration, word, attributes[word], function(argument)
        argument.roles.BYTES, argument.roles[word:upper()] = true, true
        return not types.is_integer(value_type(argument))
            and "an integer, an output of one or an array with a length"
          or nil
      end)
    end
  end
  if counts > 1 then
    resolver.diagnostics:error(declaration.at, "give only one of bytes, sends and receives")
  end
  for _, word in ipairs { "done", "retry" } do
    if attributes[word] then
      resolver:mark(declaration, word, attributes[word], function(argument)
        argument.roles[word:upper()] = true
        local suits = argument.flow ~= "in"
          and not argument.length
          and is_word(value_type(argument))
        return not suits and "an output of one integer or pointer" or nil
      end)
    end
  end
end

---@param resolver ContractResolver
---@param declaration Declaration
function calls.declare(resolver, declaration)
  local attributes, at = declaration.attributes, declaration.at
  local named = resolver:calls_named(at, declaration.text)
  if #named == 0 then
    return
  end
  if attributes.busy and attributes.done then
    resolver.diagnostics:error(at, "give either done or busy")
  elseif attributes.busy then
    resolver:evaluate(declaration, "busy", attributes.busy)
  end
  for _, call in ipairs(named) do
    call.is_poll, call.busy = declaration.word == "poll", attributes.busy
    if call.busy and not is_word(call.by_name["return"].type) then
      resolver.diagnostics:error(at, "busy needs %s to return an integer or a pointer", call.name)
    end
  end
  mark_values(resolver, declaration)
  mark_connection(resolver, declaration, "offers")
  mark_connection(resolver, declaration, "joins")
  for _, param in ipairs(attributes.optional or {}) do
    resolver:mark(declaration, "optional", param, function(argument)
      argument.optional = true
    end)
  end
  for _, param in ipairs(attributes.ignore or {}) do
    resolver:mark(declaration, "ignore", param, function(argument)
      argument.ignored = true
    end)
  end
end

return calls
