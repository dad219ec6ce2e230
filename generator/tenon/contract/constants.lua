-- The words `results` and `fact`: numbers that no signature shows.
local lists = require("tenon.lists")
local shapes = require("tenon.shapes")

local constants = {}

---@type table<string, Word>
constants.words = {
  results = { bare = true, items = "strings", attributes = {} },
  fact = {
    attributes = { from = shapes.table { any_key = shapes.expression, example = '{ v1 = "8" }' } },
  },
}

---@param resolver ContractResolver
---@param declaration Declaration
function constants.name_results(resolver, declaration)
  local scope = resolver.family.scope
  for _, item in ipairs(declaration.items) do
    local constant = scope:find("values", item)
    if constant and constant.value then
      table.insert(resolver.contract.results, constant)
    else
      local hint = resolver.diagnostics:suggest(item, scope.values)
      resolver.diagnostics:error(declaration.at, "'%s' is not an integer constant%s", item, hint)
    end
  end
end

---A value holds from its version until the next one that is given.
---@param resolver ContractResolver
---@param declaration Declaration
function constants.declare_fact(resolver, declaration)
  local from, at, versions =
    lists.copy(declaration.attributes.from or {}), declaration.at, resolver.family.versions
  local fact, value = { name = declaration.text, values = {} }, nil
  if not fact.name:find("^[%a_][%w_]*$") then
    resolver.diagnostics:error(at, "a fact's name is a C identifier")
  elseif not from["v" .. versions[1].number] then
    resolver.diagnostics:error(
      at,
      'give %s from the first version: from = { v%d = "..." }',
      fact.name,
      versions[1].number
    )
  end
  for _, version in ipairs(versions) do
    local key = "v" .. version.number
    value = from[key] and resolver:evaluate(declaration, key, from[key]) or value
    fact.values[version], from[key] = value, nil
  end
  for _, key in ipairs(lists.keys(from)) do
    resolver.diagnostics:error(at, "from names '%s', which is not a version", key)
  end
  table.insert(resolver.contract.facts, fact)
end

return constants
