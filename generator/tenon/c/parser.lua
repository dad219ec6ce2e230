-- Parses C declarations into types whose names are not yet bound to anything.
local Tokens = require("tenon.c.tokens")
local attributes = require("tenon.c.attributes")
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
  _Atomic = "atomic",
  const = "const",
  volatile = "volatile",
  restrict = "restrict",
  __restrict = "restrict",
  __restrict__ = "restrict",
}
local TAGS = lists.set { "struct", "union", "enum" }
-- The order in which the words of a basic type are spelt.
local BASIC = { signed = 1, unsigned = 1, short = 2, long = 2 }
for word in ("void char int float double bool _Bool __int128"):gmatch("%S+") do
  BASIC[word] = 3
end

local KEYWORDS = {}
for word in
  ([[auto break case continue default do else extern for goto if inline register return sizeof static
  switch typedef while true false _Complex __complex__]]):gmatch("%S+")
do
  KEYWORDS[word] = true
end

---@param text string
---@return boolean
function parser.is_keyword(text)
  return (KEYWORDS[text] or BASIC[text] or TAGS[text] or QUALIFIERS[text]) ~= nil
    or attributes.begins(text)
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
  name =
    name:gsub("^unsigned __int128$", "__uint128_t"):gsub("^signed __", "__"):gsub("128$", "128_t")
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
---@param placement Placement what the specifiers said
---@return Declared
local function member(tokens, base, placement)
  local name, wrap = declarator(tokens)
  local width = tokens:accept(":") and tokens:take_balanced(false, attributes.begins) or nil
  local type = attributes.merge(wrap(base), attributes.take(tokens, placement))
  if not name and not width and next(placement) then
    Tokens.fail("compilers differ on attributes before an anonymous member: put them after its '}'")
  end
  return { name = name, type = type, width = width }
end

---@param placement Placement|CType
local function refuse_placement(placement)
  if placement.packed or placement.alignments then
    Tokens.fail("only a field can be packed or aligned")
  end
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
      local base, placement = specifiers(tokens)
      repeat
        table.insert(items, member(tokens, base, placement))
      until not tokens:accept(",")
      tokens:expect(";")
    end
  until tokens:accept("}")
  if keyword == "enum" then
    return { kind = "enum", enumerators = items }
  end
  return { kind = "record", keyword = keyword, fields = items }
end

---A struct, union or enum, by its tag or written in place.
---@param tokens Tokens
---@return CType
local function tagged(tokens)
  local keyword = tokens:take().text
  local placement = attributes.take(tokens, {})
  if not tokens:accept("{") then
    refuse_placement(placement)
    local name = keyword .. " " .. take_name(tokens)
    if tokens:peek().text == "{" then
      Tokens.fail("declare '%s' on its own, with the word %s", name, keyword)
    end
    return { kind = "named", name = name }
  end
  local type = body(tokens, keyword)
  placement = attributes.take(tokens, placement, true)
  if keyword == "enum" and next(placement) then
    Tokens.fail("an enum has four bytes: for another size, use an integer type and constants")
  end
  attributes.distribute(placement, type.fields or {})
  return type
end

---@param tokens Tokens
---@return CType
---@return Placement placement for each member that is declared with them
function specifiers(tokens)
  local type, placement = { kind = "named" }, {}
  local function take_modifiers()
    repeat
      take_qualifiers(tokens, type)
      placement = attributes.take(tokens, placement)
    until not QUALIFIERS[tokens:peek().text]
  end
  take_modifiers()
  if type.atomic and tokens:accept("(") then
    local _ <close> = tokens:nest()
    local inner = member(tokens, specifiers(tokens))
    if inner.name or inner.width then
      Tokens.fail("_Atomic(...) takes a type")
    end
    refuse_placement(inner.type)
    tokens:expect(")")
    type = lists.copy(type, inner.type)
  elseif TAGS[tokens:peek().text] then
    type = lists.copy(type, tagged(tokens))
  elseif BASIC[tokens:peek().text] then
    local words = {}
    while BASIC[tokens:peek().text] do
      table.insert(words, tokens:take().text)
      take_modifiers()
    end
    type.name = basic_name(words)
    if builtins[type.name].class == "float" and tokens:peek().text == "complex" then
      Tokens.fail("a spec cannot describe a complex number")
    end
  elseif is_name(tokens:peek()) then
    type.name = tokens:take().text
  else
    tokens:unexpected("a type")
  end
  take_modifiers()
  return type, placement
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
      local base, placement = specifiers(tokens)
      local name, wrap = declarator(tokens)
      refuse_placement(attributes.take(tokens, placement))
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
  if layers[1] and attributes.begins(tokens:peek().text) then
    Tokens.fail("an attribute cannot follow '*': put it at the end of the field")
  end
  local pointers = #layers
  if tokens:peek().text == "(" and tokens:peek(1).text == "*" then
    tokens:take()
    name, inner = declarator(tokens)
    tokens:expect(")")
  elseif tokens:peek().kind == "name" and not attributes.begins(tokens:peek().text) then
    name = take_name(tokens)
  end
  while tokens:peek().text == "(" or tokens:peek().text == "[" do
    if tokens:take().text == "(" then
      table.insert(layers, pointers + 1, parameters(tokens))
    elseif tokens:peek().text == "[" then
      Tokens.fail("a spec cannot describe an attribute in [[ ]]")
    else
      ---@type string?
      local bound = tokens:take_balanced()
      tokens:expect("]")
      -- GNU C's data[0] is the older spelling of data[].
      bound = bound ~= "" and bound ~= "0" and bound or nil
      table.insert(layers, pointers + 1, { kind = "array", bound = bound })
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
---@param is_field? boolean nothing else can have a width, or be packed or aligned
---@return Declared? declared
---@return string? problem
function parser.declaration(text, is_field)
  return Tokens.parse(text, function(tokens)
    tokens:accept("typedef")
    local declared = member(tokens, specifiers(tokens))
    if not is_field then
      refuse_placement(declared.type)
    end
    if declared.width and not is_field then
      Tokens.fail("only a field can have a width, and an enum always has four bytes")
    end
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
