-- The word `show`: the strings and arrays that a trace may hold.
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local show = {}

---@type table<string, Word>
show.words = { show = { bare = true, items = "strings", attributes = {} } }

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

---@param resolver ContractResolver
---@param declaration Declaration
function show.declare(resolver, declaration)
  local known, seen = {}, {}
  for _, call in ipairs(resolver.all) do
    add_field_names(call.arguments, known, seen)
  end
  resolver:each_listed(declaration, known, function(_, argument)
    argument.shown = true
  end)
  resolver.contract.shown = lists.set(declaration.items)
end

return show
