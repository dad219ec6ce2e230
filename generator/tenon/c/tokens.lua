-- Splits C text into tokens, for the declaration parser and for expressions.
local lists = require("tenon.lists")

---@class Token
---@field kind "name"|"number"|"string"|"symbol"|"end"
---@field text string
---@field first integer
---@field last integer

---@class Tokens
---@field source string
---@field list Token[]
---@field position integer
---@field depth integer
local Tokens = {}
Tokens.__index = Tokens

local LONGEST_TEXT = 64 * 1024
local DEEPEST_NESTING = 64
local PAIRS = lists.set { "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||" }
local BEFORE_MEMBER_OR_TAG = lists.set { ".", "->", "struct", "union", "enum" }

---Ends the parse. Tokens.parse catches it.
---@param message string a format
---@param ... any
function Tokens.fail(message, ...)
  error({ syntax = message:format(...) }, 0)
end

---@param source string
---@param first integer
---@return integer last
local function end_of_name(source, first)
  local last = select(2, source:find("^[%w_]*", first))
  while source:sub(last + 1, last + 3) == "{N}" do
    last = select(2, source:find("^[%w_]*", last + 4))
  end
  return last
end

---@param source string
---@param first integer
---@return integer last
local function end_of_string(source, first)
  local quote, at = source:sub(first, first), first + 1
  while source:sub(at, at) ~= quote do
    if at > #source or source:sub(at, at) == "\n" then
      Tokens.fail("a %s is never closed", quote)
    end
    at = at + (source:sub(at, at) == "\\" and 2 or 1)
  end
  return at
end

---@param source string
---@param first integer
---@return string? kind nil for blanks and comments
---@return integer last
local function scan(source, first)
  local function through(pattern)
    return select(2, source:find(pattern, first))
  end
  local blank = through("^%s+") or through("^//[^\n]*") or through("^/%*.-%*/")
  if blank then
    return nil, blank
  elseif through("^/%*") then
    Tokens.fail("a comment is never closed")
  elseif through("^[%a_]") then
    return "name", end_of_name(source, first)
  elseif through("^%.?%d") then
    return "number", through("^[%d.]+[eE][-+]%w+") or through("^[%w.]+")
  elseif through("^[\"']") then
    return "string", end_of_string(source, first)
  elseif PAIRS[source:sub(first, first + 1)] then
    return "symbol", first + 1
  elseif through("^[^%p]") or through("^[#\\`@$]") then
    local character = source:match(utf8.charpattern, first) or "\u{FFFD}"
    character = utf8.len(character) and character or "\u{FFFD}"
    -- The number tells a no-break space, pasted from a web page, from a plain one.
    Tokens.fail(
      "the character '%s' (U+%04X) has no place in C",
      character,
      utf8.codepoint(character)
    )
  end
  return "symbol", through("^%.%.%.") or first
end

---Runs `parser` over the tokens of `source`, all of which it must take.
---@generic T
---@param source string
---@param parser fun(tokens: Tokens): T
---@return T? result
---@return string? problem
function Tokens.parse(source, parser)
  local parsed, result = pcall(function()
    if #source > LONGEST_TEXT then
      Tokens.fail("it is over the limit of %d KiB", LONGEST_TEXT // 1024)
    end
    local list, first = {}, 1
    while first <= #source do
      local kind, last = scan(source, first)
      if kind then
        list[#list + 1] =
          { kind = kind, text = source:sub(first, last), first = first, last = last }
      end
      first = last + 1
    end
    list[#list + 1] = { kind = "end", text = "", first = first, last = first }
    local tokens = setmetatable({ source = source, list = list, position = 1, depth = 0 }, Tokens)
    local value = parser(tokens)
    tokens:expect("", "the end")
    return value
  end)
  if parsed then
    return result
  elseif type(result) ~= "table" then
    error(result, 0)
  end
  return nil, result.syntax
end

---Whether the token at `index` is a name that could be a variable's: no member, and no tag.
---@param index integer
---@return boolean
function Tokens:is_free_name(index)
  local before = self.list[index - 1]
  return self.list[index].kind == "name" and not (before and BEFORE_MEMBER_OR_TAG[before.text])
end

---@param expression string
---@return Token[] names none if the text is not C, which is for its own check to report
function Tokens.free_names(expression)
  return Tokens.parse(expression, function(tokens)
    local names = {}
    while tokens:peek().kind ~= "end" do
      names[#names + 1] = tokens:is_free_name(tokens.position) and tokens:peek() or nil
      tokens:take()
    end
    return names
  end) or {}
end

---@param expression string
---@param new_names table<string, string> by the old name of each variable that has one
---@return string
function Tokens.rename(expression, new_names)
  local parts, rest = {}, 1
  for i, name in ipairs(Tokens.free_names(expression)) do
    parts[i] = expression:sub(rest, name.first - 1) .. (new_names[name.text] or name.text)
    rest = name.last + 1
  end
  return table.concat(parts) .. expression:sub(rest)
end

---@param ahead? integer
---@return Token
function Tokens:peek(ahead)
  return self.list[self.position + (ahead or 0)] or self.list[#self.list]
end

---@return Token
function Tokens:take()
  local token = self:peek()
  self.position = self.position + 1
  return token
end

---@param text string
---@return boolean
function Tokens:accept(text)
  return self:peek().text == text and self:take() ~= nil
end

---@param wanted string
function Tokens:unexpected(wanted)
  local token = self:peek()
  Tokens.fail(
    "expected %s %s",
    wanted,
    token.kind == "end" and "at the end" or "before '" .. token.text .. "'"
  )
end

---@param text string
---@param wanted? string
function Tokens:expect(text, wanted)
  if not self:accept(text) then
    self:unexpected(wanted or ("'%s'"):format(text))
  end
end

---Goes one level deeper, until the result is closed.
---@return Tokens
function Tokens:nest()
  self.depth = self.depth + 1
  if self.depth > DEEPEST_NESTING then
    Tokens.fail("it nests over the limit of %d levels", DEEPEST_NESTING)
  end
  return self
end

function Tokens:__close()
  self.depth = self.depth - 1
end

local CLOSERS = { ["("] = ")", ["["] = "]", ["{"] = "}" }

---Takes a balanced run of tokens, up to a closing bracket, a comma or a semicolon.
---@param through_commas? boolean
---@param ends? fun(text: string): boolean whether another token ends it too
---@return string text with single spaces and no comments
function Tokens:take_balanced(through_commas, ends)
  local _ <close> = self:nest()
  local parts = {}
  local function keep()
    local before, token = self.list[self.position - 1], self:take()
    parts[#parts + 1] = (before and before.last + 1 < token.first and " " or "") .. token.text
    return token
  end
  while not self:peek().text:find("^[])};]?$") and (through_commas or self:peek().text ~= ",") do
    if ends and ends(self:peek().text) then
      break
    end
    local closer = CLOSERS[keep().text]
    if closer then
      local gap = self.list[self.position - 1].last + 1 < self:peek().first and " " or ""
      local inside = self:take_balanced(true)
      parts[#parts + 1] = inside ~= "" and gap .. inside or ""
      if self:peek().text ~= closer then
        self:unexpected("'" .. closer .. "'")
      end
      keep()
    end
  end
  return (table.concat(parts):gsub("^ ", ""))
end

return Tokens
