-- Finds the declarations among a header's tokens. Each struct, union and enum is lifted out of the
-- declaration that holds it, which leaves C that the spec's own parser reads.
local dialect = require("tenon.import.dialect")
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local scan = require("tenon.import.scan")

local partner = dialect.partner

---@class Statement
---@field text string
---@field file SourceFile
---@field line integer
---@field last_line integer

---A struct, union or enum with a body.
---@class Definition
---@field keyword string
---@field name string with its keyword; made up if it has no tag
---@field tag? string
---@field attributes string
---@field base? string what follows its colon: an enum's underlying type, or a struct's bases
---@field is_scoped? boolean an `enum class`
---@field pack? integer the limit that #pragma pack sets
---@field problem? string why a spec cannot describe it, whatever its members
---@field members Statement[]
---@field enumerators string[]
---@field aliases string[] the typedefs that are other names for it
---@field file SourceFile
---@field line integer

---@class Index
---@field definitions table<string, Definition>
---@field enums Definition[] in order
---@field typedefs table<string, { type: CType, statement?: Statement, is_tag?: boolean }>
---@field refused table<string, string> the typedefs that the parser refuses, with why
---@field objects Statement[] variables and functions
---@field private tokens SourceToken[]
---@field is_cxx boolean
---@field private at integer
---@field private depth integer of the definitions that are being read
---@field private tags table<string, string> the keyword of each
local Index = {}
Index.__index = Index

local TAGS = lists.set { "struct", "union", "enum" }

---@param ahead? integer
---@return string empty at the end
function Index:peek(ahead)
  local token = self.tokens[self.at + (ahead or 0)]
  return token and token.text or ""
end

---@param definition Definition
function Index:enumerators(definition)
  local last = partner(self.tokens, self.at)
  while self.at < last do
    local starts = self:peek() == "," or #definition.enumerators == 0
    self.at = (not starts and partner(self.tokens, self.at) or self.at) + 1
    if starts and self.at < last then
      table.insert(definition.enumerators, self:peek())
    end
  end
  table.insert(self.enums, definition)
end

---@param at integer
---@param found string[] gains the attributes that stand there
---@return integer after
function Index:attributes(at, found)
  while self.tokens[at] and self.tokens[at].is_attribute do
    table.insert(found, self.tokens[at].text)
    at = at + 1
  end
  return at
end

---What stands between a keyword such as `struct` and its opening brace.
---@return table? head nil if no definition begins here
function Index:head()
  local keyword = self.is_cxx and self:peek() == "class" and "struct" or self:peek()
  if not TAGS[keyword] then
    return nil
  end
  local is_scoped = keyword == "enum"
    and self.is_cxx
    and (self:peek(1) == "class" or self:peek(1) == "struct")
  local head = { keyword = keyword, is_scoped = is_scoped, attributes = {} }
  local ahead = self:attributes(self.at + (is_scoped and 2 or 1), head.attributes) - self.at
  if self:peek(ahead):find("^[%a_]") then
    head.tag, ahead =
      self:peek(ahead), ahead + (self.is_cxx and self:peek(ahead + 1) == "final" and 2 or 1)
    self.tags[head.tag] = self.tags[head.tag] or keyword
  end
  local colon = self:peek(ahead) == ":" and self.at + ahead
  while colon and not self:peek(ahead):find("^[{;]?$") do
    ahead = ahead + 1
  end
  head.brace = self.at + ahead
  head.base = colon and scan.join(table.move(self.tokens, colon + 1, head.brace - 1, 1, {})) or nil
  return self:peek(ahead) == "{" and head or nil
end

---@param head table
---@return string? problem
function Index:problem(head)
  local pragma = self.tokens[head.brace].pragmas.other
  if self.is_cxx and self.depth > 0 and (head.tag or head.keyword == "enum") then
    return "it is declared inside a C++ struct"
  elseif head.keyword ~= "enum" then
    return head.base and "it has a base class" or pragma and "it is under #pragma " .. pragma
  end
end

---Reads from the keyword to the closing brace, and the attributes after that.
---@param head table
---@return Definition
function Index:definition(head)
  local first = self.tokens[self.at]
  local definition = lists.copy(head, {
    name = ("%s %s"):format(head.keyword, head.tag or "tenon_unnamed_" .. self.at),
    pack = first.pragmas.pack,
    problem = self:problem(head),
    members = {},
    enumerators = {},
    aliases = {},
    file = first.file,
    line = first.line,
  })
  self.definitions[definition.name], self.at = definition, head.brace
  if definition.keyword == "enum" then
    self:enumerators(definition)
  else
    self.at, self.depth = self.at + 1, self.depth + 1
    while self:peek() ~= "}" and self:peek() ~= "" do
      definition.members[#definition.members + 1] = self:statement()
    end
    self.depth = self.depth - 1
  end
  self.at = self:attributes(self.at + 1, head.attributes) - 1
  definition.attributes = table.concat(head.attributes, " ")
  return definition
end

---Whether `(name)` is next, as in `typedef int (compare)(int a, int b)`.
---@return boolean
function Index:at_bracketed_name()
  local name = self:peek(1)
  return self:peek() == "("
    and self:peek(2) == ")"
    and (self:peek(3) == "(" or self:peek(3) == "[")
    and name:find("^[%a_]") ~= nil
    and not parser.is_keyword(name)
end

---Reads through the next semicolon, or the body of a function.
---@return Statement? statement nil if it declares nothing
function Index:statement()
  local first, words = self.tokens[self.at], {}
  while self:peek() ~= ";" and self:peek() ~= "}" and self:peek() ~= "" do
    local text, head = self:peek(), self:head()
    if head then
      table.insert(words, { text = self:definition(head).name .. " ", spaced = true })
    elseif self:at_bracketed_name() then
      table.insert(words, { text = self:peek(1), spaced = true })
      self.at = self.at + 2
    elseif text == "{" then
      local is_function = self:peek(-1) == ")" or self.is_cxx and self:peek(-1) ~= "="
      self.at = partner(self.tokens, self.at)
      if is_function then
        -- The braces keep a struct that has a member function from being described.
        table.insert(words, { text = "{}", spaced = true })
        break
      end
    else
      local last = text == "[" and partner(self.tokens, self.at) or self.at
      table.move(self.tokens, self.at, last, #words + 1, words)
      self.at = last
    end
    self.at = self.at + 1
  end
  local last = self.tokens[self.at] or first
  -- The last member may lack its semicolon, and the brace then belongs to the caller.
  self.at = self.at + (self:peek() == "}" and words[1] and words[#words].text ~= "{}" and 0 or 1)
  if words[1] and not words[1].text:find("^_?[sS]tatic_assert$") then
    local text = scan.join(words):gsub("  +", " ")
    return { text = text, file = first.file, line = first.line, last_line = last.line }
  end
end

---What a statement declares: `int a, *b` declares two things.
---@param text string
---@return Declared[]? declared
---@return string? problem
function Index.parse(text)
  local parsed, problem = parser.declaration(("struct { %s; }"):format(text))
  return parsed and parsed.type.fields, --[[@as Declared[]?]]
    problem
end

---The type behind any typedefs. Qualifiers on the way are lost.
---@param type CType
---@return CType
function Index:strip(type)
  while type.kind == "named" and self.typedefs[type.name] do
    type = self.typedefs[type.name].type
  end
  return type
end

---The definition that a name stands for, through typedefs that add nothing to it.
---@param name string
---@return Definition?
function Index:find(name)
  local typedef = self.typedefs[name]
  local type = typedef and typedef.type
  if type and type.kind == "named" and not (type.const or type.volatile or type.atomic) then
    return self:find(type.name)
  end
  return self.definitions[name]
end

---The name in a declaration that does not parse.
---@param text string
---@return string?
function Index.declared_name(text)
  local bare = text:gsub("__attribute__%b()", ""):gsub("%b[]", "")
  return bare:match("%( *%* *([%w_]+) *%)")
    or bare:match("([%w_]+) *%b() *$")
    or bare:match("([%w_]+) *$")
end

---@param statement Statement
---@return Declared[]? typedefs nil if it is another kind of statement
function Index:typedefs_of(statement)
  local alias, meaning = statement.text:match("^using ([%w_]+) ?= ?(.*)")
  local text, count = statement.text:gsub("%f[%w_]typedef%f[^%w_]", "")
  if not alias and count == 0 then
    return nil
  end
  local list, problem = Index.parse(meaning or text)
  if problem then
    self.refused[alias or Index.declared_name(text) or ""] = problem
  end
  return lists.map(list or {}, function(declared)
    -- Where a typedef's alignment moves a member, the comparison of layouts shows it.
    declared.type.packed, declared.type.alignments = nil, nil
    return { name = alias or declared.name, type = declared.type }
  end)
end

---@param tokens SourceToken[]
---@param is_cxx boolean
---@return Index
function Index.new(tokens, is_cxx)
  local index =
    { definitions = {}, enums = {}, typedefs = {}, refused = {}, objects = {}, tags = {} }
  index.tokens, index.is_cxx, index.at, index.depth = dialect.plain(tokens, is_cxx), is_cxx, 1, 0
  setmetatable(index, Index)
  local names = {}
  while index:peek() ~= "" do
    local statement = index:statement()
    local typedefs = statement and index:typedefs_of(statement)
    index.objects[#index.objects + 1] = not typedefs and statement or nil
    for _, declared in ipairs(typedefs or {}) do
      local name = declared.name
      if name and not index.typedefs[name] and name ~= index:strip(declared.type).name then
        index.typedefs[name] = { type = declared.type, statement = statement }
        table.insert(names, name)
      end
    end
  end
  for tag, keyword in pairs(is_cxx and index.tags or {}) do
    local type = { kind = "named", name = keyword .. " " .. tag }
    index.typedefs[tag] = index.typedefs[tag] or { type = type, is_tag = true }
  end
  for _, name in ipairs(names) do
    local definition = index:find(name)
    table.insert(definition and definition.aliases or {}, name)
  end
  return index
end

return Index
