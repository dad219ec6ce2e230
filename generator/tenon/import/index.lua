-- Finds the declarations among a header's tokens. Each struct, union and enum is lifted out of the
-- declaration that holds it, which leaves C that the spec's own parser reads.
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local scan = require("tenon.import.scan")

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
---@field members Statement[]
---@field enumerators string[]
---@field aliases string[] the typedefs that are other names for it
---@field file SourceFile
---@field line integer

---@class Index
---@field definitions table<string, Definition>
---@field enums Definition[] in order
---@field typedefs table<string, { type: CType, statement: Statement }>
---@field objects Statement[] variables and functions
---@field private tokens SourceToken[]
---@field private at integer
local Index = {}
Index.__index = Index

local TAGS = lists.set { "struct", "union", "enum" }
local DEPTH = { ["("] = 1, ["["] = 1, ["{"] = 1, [")"] = -1, ["]"] = -1, ["}"] = -1 }
local ANNOTATIONS =
  lists.set { "__attribute__", "__attribute", "__asm__", "__asm", "asm", "_Alignas" }
-- stylua: ignore
local NOISE = lists.set {
  "__extension__", "extern", "register", "_Noreturn", "_Nonnull", "_Nullable", "_Null_unspecified",
}
-- These make another type, so they stay, for the parser to refuse. What only moves members, such
-- as `packed`, shows when the layouts are compared.
local SIGNIFICANT = lists.set { "mode", "vector_size", "ext_vector_type", "ms_abi", "regparm" }
local SPELLINGS = { __const = "const", __signed__ = "signed", __volatile__ = "volatile" }

---@param tokens SourceToken[]
---@param first integer an opening bracket
---@return integer last its partner
local function partner(tokens, first)
  local depth = 0
  for i = first, #tokens do
    depth = depth + (DEPTH[tokens[i].text] or 0)
    if depth <= 0 then
      return i
    end
  end
  return #tokens
end

---@param tokens SourceToken[]
---@return SourceToken[]
local function without_annotations(tokens)
  local kept, i = {}, 1
  while tokens[i] do
    local token, last = tokens[i], ANNOTATIONS[tokens[i].text] and partner(tokens, i + 1)
    local keep = not last and not NOISE[token.text]
    for j = i, last or 0 do
      keep = keep or SIGNIFICANT[tokens[j].text:match("^_*(.-)_*$")]
    end
    token.text = SPELLINGS[token.text] or token.text
    kept[#kept + 1] = keep and token or nil
    i = (last or i) + 1
    if not keep and tokens[i] then
      tokens[i].spaced = true
    end
  end
  return kept
end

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
    self.at = (not starts and DEPTH[self:peek()] and partner(self.tokens, self.at) or self.at) + 1
    if starts and self.at < last then
      table.insert(definition.enumerators, self:peek())
    end
  end
  table.insert(self.enums, definition)
end

---Reads from the keyword to the closing brace.
---@return Definition
function Index:definition()
  local first, tag = self.tokens[self.at], self:peek(1) ~= "{" and self:peek(1) or nil
  local definition = {
    keyword = first.text,
    name = ("%s %s"):format(first.text, tag or "tenon_unnamed_" .. self.at),
    tag = tag,
    members = {},
    enumerators = {},
    aliases = {},
    file = first.file,
    line = first.line,
  }
  self.definitions[definition.name], self.at = definition, self.at + (tag and 2 or 1)
  if definition.keyword == "enum" then
    self:enumerators(definition)
    return definition
  end
  self.at = self.at + 1
  while self:peek() ~= "}" and self:peek() ~= "" do
    definition.members[#definition.members + 1] = self:statement()
  end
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
    local text = self:peek()
    if TAGS[text] and (self:peek(1) == "{" or self:peek(2) == "{") then
      table.insert(words, { text = self:definition().name .. " ", spaced = true })
    elseif self:at_bracketed_name() then
      table.insert(words, { text = self:peek(1), spaced = true })
      self.at = self.at + 2
    elseif text == "{" then
      local is_function = self:peek(-1) == ")"
      self.at = partner(self.tokens, self.at)
      if is_function then
        words = {}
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
  self.at = self.at + (self:peek() == "}" and words[1] and 0 or 1)
  if words[1] and words[1].text ~= "_Static_assert" then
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
  if type and type.kind == "named" and not type.const and not type.volatile then
    return self:find(type.name)
  end
  return self.definitions[name]
end

---@param tokens SourceToken[]
---@return Index
function Index.new(tokens)
  local index = { definitions = {}, enums = {}, typedefs = {}, objects = {}, at = 1 }
  index.tokens = without_annotations(tokens)
  setmetatable(index, Index)
  local names = {}
  while index:peek() ~= "" do
    local statement = index:statement()
    local text, typedefs = (statement and statement.text or ""):gsub("%f[%w_]typedef%f[^%w_]", "")
    index.objects[#index.objects + 1] = typedefs == 0 and statement or nil
    -- One that does not parse stays unknown, which matters only if the table needs it.
    for _, declared in ipairs(typedefs > 0 and Index.parse(text) or {}) do
      local name = declared.name
      if name and not index.typedefs[name] and name ~= index:strip(declared.type).name then
        index.typedefs[name] = { type = declared.type, statement = statement }
        table.insert(names, name)
      end
    end
  end
  for _, name in ipairs(names) do
    local definition = index:find(name)
    table.insert(definition and definition.aliases or {}, name)
  end
  return index
end

return Index
