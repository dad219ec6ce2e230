-- Evaluates integer constant expressions: enum values, array sizes and bit-field widths.
local Tokens = require("tenon.c.tokens")

---@param a integer
---@param b integer
---@return integer
local function divide(a, b)
  if b == 0 then
    Tokens.fail("it divides by zero")
  end
  return (a - math.fmod(a, b)) // b
end

-- stylua: ignore
---@type table<string, { [1]: integer, [2]: fun(a: integer, b: integer): integer }>
local BINARY = {
  ["|"] = { 1, function(a, b) return a | b end },
  ["^"] = { 2, function(a, b) return a ~ b end },
  ["&"] = { 3, function(a, b) return a & b end },
  ["<<"] = { 4, function(a, b) return a << b end },
  [">>"] = { 4, function(a, b) return a < 0 and ~(~a >> b) or a >> b end },
  ["+"] = { 5, function(a, b) return a + b end },
  ["-"] = { 5, function(a, b) return a - b end },
  ["*"] = { 6, function(a, b) return a * b end },
  ["/"] = { 6, divide },
  ["%"] = { 6, function(a, b) return a - divide(a, b) * b end },
}

local LIMITS = { INT_MAX = 0x7fffffff, INT_MIN = -0x80000000, UINT_MAX = 0xffffffff }
LIMITS.INT32_MAX, LIMITS.INT32_MIN, LIMITS.UINT32_MAX = 0x7fffffff, -0x80000000, 0xffffffff

---@param token Token
---@return integer?
local function literal(token)
  local digits = token.text:gsub("[uUlL]+$", "")
  if token.kind == "string" then
    return token.text:find("^'[^\\]'$") and token.text:byte(2) or nil
  elseif digits:find("^0%d+$") then
    return tonumber(digits, 8)
  end
  return (digits:find("^%d+$") or digits:find("^0[xX]%x+$")) and math.tointeger(tonumber(digits))
    or nil
end

---@alias ConstantLookup fun(name: string): integer?

local binary

---@param tokens Tokens
---@param lookup ConstantLookup
---@return integer
local function operand(tokens, lookup)
  local _ <close> = tokens:nest()
  if tokens:accept("-") then
    return -operand(tokens, lookup)
  elseif tokens:accept("~") then
    return ~operand(tokens, lookup)
  elseif tokens:accept("+") then
    return operand(tokens, lookup)
  elseif tokens:accept("(") then
    local value = binary(tokens, lookup, 1)
    tokens:expect(")")
    return value
  end
  local token = tokens:peek()
  local value = token.kind == "name" and (lookup(token.text) or LIMITS[token.text])
    or literal(token)
  if not value and token.kind == "name" then
    Tokens.fail("'%s' is not an integer constant", token.text)
  elseif not value then
    tokens:unexpected("an integer")
  end
  tokens:take()
  return value --[[@as integer]]
end

---@param tokens Tokens
---@param lookup ConstantLookup
---@param weakest integer
---@return integer
function binary(tokens, lookup, weakest)
  local value = operand(tokens, lookup)
  while BINARY[tokens:peek().text] and BINARY[tokens:peek().text][1] >= weakest do
    local operator = BINARY[tokens:take().text]
    value = operator[2](value, binary(tokens, lookup, operator[1] + 1))
  end
  return value
end

---@param text string
---@param lookup ConstantLookup
---@return integer? value
---@return string? problem
return function(text, lookup)
  return Tokens.parse(text, function(tokens)
    return binary(tokens, lookup, 1)
  end)
end
