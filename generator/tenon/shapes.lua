-- The shapes that an attribute's value can have.
local lists = require("tenon.lists")

---Gives the value as the resolver wants it, or nil and what was expected.
---@alias Shape fun(value: any, diagnostics: Diagnostics): any, string?

local shapes = {}

---@param expected string
---@param fits fun(value: any): any
---@return Shape
local function simple(expected, fits)
  return function(value)
    if fits(value) then
      return value
    end
    return nil, "must be " .. expected
  end
end

shapes.text = simple("a string of UTF-8 text", function(value)
  return type(value) == "string" and utf8.len(value) and not value:find("%z")
end)

shapes.flag = simple("true or false", function(value)
  return type(value) == "boolean"
end)

shapes.name = simple("a C name in quotes", function(value)
  return type(value) == "string" and value:find("^[%a_][%w_]*$")
end)

shapes.expression = simple('a C expression in quotes, such as "0"', function(value)
  return type(value) == "string" and value:find("%S")
end)

---@param ... any
---@return Shape
function shapes.one_of(...)
  local choices = { ... }
  local shown = lists.map(choices, function(choice)
    return ("%q"):format(choice)
  end)
  return simple(table.concat(shown, " or "), function(value)
    for _, choice in ipairs(choices) do
      if value == choice then
        return true
      end
    end
  end)
end

---The first shape, or else the second.
---@param first Shape
---@param second Shape
---@return Shape
function shapes.either(first, second)
  return function(value, diagnostics)
    local checked, problem = first(value, diagnostics)
    if checked ~= nil then
      return checked
    end
    local other, other_problem = second(value, diagnostics)
    return other, type(value) == "table" and other_problem or problem
  end
end

---A Lua table. Each part is optional, and what no part describes is refused.
---@param parts { items?: Shape, any_key?: Shape, keys?: table<string, Shape>, example: string }
---@return Shape
function shapes.table(parts)
  local expected = "must be a table like " .. parts.example
  return function(value, diagnostics)
    if type(value) ~= "table" or getmetatable(value) then
      return nil, expected
    end
    local checked, count = {}, 0
    local keys = lists.keys(value)
    for i, item in ipairs(value) do
      checked[i] = parts.items and parts.items(item, diagnostics)
      if checked[i] == nil then
        return nil, expected
      end
    end
    for _ in pairs(value) do
      count = count + 1
    end
    for _, key in ipairs(keys) do
      local shape = parts.keys and parts.keys[key] or parts.any_key
      if not shape then
        local hint = parts.keys and diagnostics:suggest(key, parts.keys)
        return nil, hint and ("has an unknown attribute '%s'%s"):format(key, hint) or expected
      end
      local problem
      checked[key], problem = shape(value[key], diagnostics)
      if checked[key] == nil then
        return nil, ("has '%s', which %s"):format(key, problem)
      end
    end
    if count ~= #checked + #keys then
      return nil, expected
    end
    return checked
  end
end

shapes.names = shapes.table { items = shapes.name, example = '{ "name" }' }
shapes.expressions = shapes.table { any_key = shapes.expression, example = '{ name = "0" }' }

return shapes
