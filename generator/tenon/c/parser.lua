-- Parses C declarations into types whose names are not yet bound to anything.
local Tokens = require("tenon.c.tokens")
local builtins = require("tenon.c.builtins")
local lists = require("tenon.lists")

local parser = {}

---@class Declared
---@field name? string
---@field type CType
---@field width? string a bit-field's width, as written

---@class Enumerator
---@field name string
---@field expression? string
---@field value? integer

local QUALIFIERS = {
  const = "const",
  volatile = "volatile",
  restrict = "restrict",
  __restrict = "restrict",
  __restrict__ = "restrict",
}
local TAGS = lists.set { "struct", "union", "enum" }
-- The order in which the words of a basic type are spelt.
local BASIC = { signed = 1, unsigned = 1, short = 2, long = 2 }
for word in ("void char int float double bool _Bool"):gmatch("%S+") do
  BASIC[word] = 3
end

local KEYWORDS = {}
for word in
  ([[auto break case continue default do else extern for goto if inline register return sizeof static
  switch typedef while true false _Alignas _Atomic _Complex __attribute__]]):gmatch("%S+")
do
  KEYWORDS[word] = true
end

---@param text string
---@return boolean
function parser.is_keyword(text)
  return (KEYWORDS[text] or BASIC[text] or TAGS[text] or QUALIFIERS[text]) ~= nil
end

---@param token Token
---@return boolean
local function is_name(token)
  return token.kind == "name" and not parser.is_keyword(token.text)
end

---@param tokens Tokens
---@return string
local function take_name(tokens)
  if not is_name(tokens:peek()) then
    tokens:unexpected("a name")
  end
  return tokens:take().text
end

---@param tokens Tokens
---@param qualified table
local function take_qualifiers(tokens, qualified)
  while QUALIFIERS[tokens:peek().text] do
    qualified[QUALIFIERS[tokens:take().text]] = true
  end
end

---One spelling for `long unsigned int`, `unsigned long` and the like.
---@param words string[]
---@return string
local function basic_name(words)
  local written = table.concat(words, " ")
  table.sort(words, function(a, b)
    return BASIC[a] < BASIC[b]
  end)
  local name = table.concat(words, " "):gsub("_Bool", "bool"):gsub("signed$", "signed int")
  name = name:gsub("^signed ([sli])", "%1"):gsub("short int$", "short"):gsub("long int$", "long")
  if not builtins[name] then
    Tokens.fail("'%s' is not a type", written)
  end
  return name
end

---@param tokens Tokens
---@return Enumerator
local function enumerator(tokens)
  local name = take_name(tokens)
  local expression = tokens:accept("=") and tokens:take_balanced() or nil
  if expression == "" then
    tokens:unexpected("a value")
  end
  return { name = name, expression = expression }
end

local specifiers, declarator

---@param tokens Tokens
---@param base CType
---@return Declared
local function member(tokens, base)
  local name, wrap = declarator(tokens)
  local width = tokens:accept(":") and tokens:take_balanced() or nil
  return { name = name, type = wrap(base), width = width }
end

---The body of a struct, union or enum that is written in place.
---@param tokens Tokens
---@param keyword string
---@return table
local function body(tokens, keyword)
  local _ <close> = tokens:nest()
  local items = {}
  repeat
    if keyword == "enum" then
      table.insert(items, enumerator(tokens))
      if tokens:peek().text ~= "}" then
        tokens:expect(",")
      end
    else
      local base = specifiers(tokens)
      repeat
        table.insert(items, member(tokens, base))
      until not tokens:accept(",")
      tokens:expect(";")
    end
  until tokens:accept("}")
  if keyword == "enum" then
    return { kind = "enum", enumerators = items }
  end
  return { kind = "record", keyword = keyword, fields = items }
end

---@param tokens Tokens
---@return CType
function specifiers(tokens)
  local type = { kind = "named" }
  take_qualifiers(tokens, type)
  if TAGS[tokens:peek().text] then
    local keyword = tokens:take().text
    if tokens:accept("{") then
      type = lists.copy(type, body(tokens, keyword))
    else
      type.name = keyword .. " " .. take_name(tokens)
      if tokens:peek().text == "{" then
        Tokens.fail("declare '%s' on its own, with the word %s", type.name, keyword)
      end
    end
  elseif BASIC[tokens:peek().text] then
    local words = {}
    while BASIC[tokens:peek().text] do
      table.insert(words, tokens:take().text)
      take_qualifiers(tokens, type)
    end
    type.name = basic_name(words)
  elseif is_name(tokens:peek()) then
    type.name = tokens:take().text
  else
    tokens:unexpected("a type")
  end
  take_qualifiers(tokens, type)
  return type
end

---Each copy of such a type would be a different one, so that no function could fill the slot.
---@param type CType of a parameter, or of a result
local function refuse_record(type)
  while type.to or type.of do
    type = type.to or type.of --[[@as CType]]
  end
  if type.kind == "record" then
    Tokens.fail("a function's %s needs a name: declare it on its own", type.keyword)
  end
end

---A parameter of array or function type is a pointer.
---@param type CType
---@return CType
local function decay(type)
  refuse_record(type)
  if type.kind == "array" then
    local bound = (type.bound or ""):gsub("[%w_]+%s*", function(word)
      word = word:match("%S+")
      return (word == "static" or QUALIFIERS[word]) and "" or nil
    end)
    return { kind = "pointer", to = type.of, bound = bound:match("^[^*].*"), decayed = true }
  end
  return type.kind == "function" and { kind = "pointer", to = type } or type
end

---@param tokens Tokens
---@return table
local function parameters(tokens)
  local suffix = { kind = "function", params = {} }
  if tokens:peek().text == "void" and tokens:peek(1).text == ")" then
    tokens:take()
  elseif tokens:peek().text ~= ")" then
    repeat
      if #suffix.params > 0 and tokens:accept("...") then
        suffix.variadic = true
        break
      end
      local base = specifiers(tokens)
      local name, wrap = declarator(tokens)
      table.insert(suffix.params, { name = name, type = decay(wrap(base)) })
    until not tokens:accept(",")
  end
  tokens:expect(")", "',' or ')'")
  return suffix
end

---@param type CType
---@param layer table a pointer, array or function that lacks its inner type
---@return CType
local function derive(type, layer)
  if layer.kind ~= "pointer" and type.kind == "function" then
    Tokens.fail("a function cannot be returned or be an element: use a pointer to it")
  elseif layer.kind == "function" and type.kind == "array" then
    Tokens.fail("a function cannot return an array")
  elseif layer.kind == "function" then
    refuse_record(type)
  end
  local inner = layer.kind == "pointer" and "to" or layer.kind == "array" and "of" or "returns"
  return lists.copy(layer, { [inner] = type })
end

---@param tokens Tokens
---@return string? name
---@return fun(base: CType): CType wrap builds the declared type around the specifiers
function declarator(tokens)
  local _ <close> = tokens:nest()
  local layers, name, inner = {}, nil, nil
  while tokens:accept("*") do
    table.insert(layers, { kind = "pointer" })
    take_qualifiers(tokens, layers[#layers])
  end
  local pointers = #layers
  if tokens:peek().text == "(" and tokens:peek(1).text == "*" then
    tokens:take()
    name, inner = declarator(tokens)
    tokens:expect(")")
  elseif tokens:peek().kind == "name" then
    name = take_name(tokens)
  end
  while tokens:peek().text == "(" or tokens:peek().text == "[" do
    if tokens:take().text == "(" then
      table.insert(layers, pointers + 1, parameters(tokens))
    else
      local bound = tokens:take_balanced()
      tokens:expect("]")
      table.insert(layers, pointers + 1, { kind = "array", bound = bound ~= "" and bound or nil })
    end
  end
  if #layers > 16 then
    Tokens.fail("it is over the limit of 16 pointers and dimensions")
  end
  return name,
    function(type)
      for _, layer in ipairs(layers) do
        type = derive(type, layer)
      end
      return inner and inner(type) or type
    end
end

---One declaration, as a header would hold it. Its name may be absent.
---@param text string
---@return Declared? declared
---@return string? problem
function parser.declaration(text)
  return Tokens.parse(text, function(tokens)
    tokens:accept("typedef")
    local declared = member(tokens, specifiers(tokens))
    tokens:accept(";")
    return declared
  end)
end

---`NAME` or `NAME = VALUE`.
---@param text string
---@return Enumerator? enumerator
---@return string? problem
function parser.enumerator(text)
  return Tokens.parse(text, function(tokens)
    local parsed = enumerator(tokens)
    tokens:accept(",")
    return parsed
  end)
end

return parser
