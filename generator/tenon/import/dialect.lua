-- Reduces a header's tokens to plain C declarations. What cannot matter to a caller is dropped.
-- Any other attribute stays, as one token, for the spec's parser to describe or refuse.
local lists = require("tenon.lists")
local scan = require("tenon.import.scan")

local dialect = {}

local DEPTH = { ["("] = 1, ["["] = 1, ["{"] = 1, [")"] = -1, ["]"] = -1, ["}"] = -1 }
local NOISE = lists.word_set([[__extension__ extern register inline _Noreturn _Nonnull _Nullable
  _Null_unspecified]])
-- These change no layout, no byte and no calling convention. One that is not listed is taken to.
local HARMLESS = lists.word_set([[abi_tag access alias alloc_align alloc_size always_inline annotate
  artificial assume_aligned availability cold const constructor counted_by deprecated
  designated_init destructor enum_extensibility error fd_arg flag_enum format format_arg
  gnu_inline hot leaf malloc may_alias maybe_unused nodiscard noescape noinline nonnull nonstring
  noreturn nothrow pure returns_nonnull returns_twice section sentinel unavailable unused used
  visibility warn_unused_result warning weak]])
local SPELLINGS = {
  __const = "const",
  __signed = "signed",
  __signed__ = "signed",
  __volatile = "volatile",
  __volatile__ = "volatile",
}

---@param tokens SourceToken[]
---@param first integer an opening bracket
---@return integer last its partner
function dialect.partner(tokens, first)
  local depth = 0
  for i = first, #tokens do
    depth = depth + (DEPTH[tokens[i].text] or 0)
    if depth <= 0 then
      return i
    end
  end
  return #tokens
end
local partner = dialect.partner

---@param tokens SourceToken[]
---@param at integer
---@return string
local function text_at(tokens, at)
  return tokens[at] and tokens[at].text or ""
end

---A rule takes the tokens from `at` to `last`, and may put one attribute in their place.
---@alias DialectRule fun(tokens: SourceToken[], at: integer): last: integer?, attribute: string?

---@param tokens SourceToken[]
---@param first integer the first of the two brackets before a list of attributes
---@return integer last
---@return string? attribute
local function attribute_list(tokens, first)
  local last, kept = partner(tokens, first), {}
  local text = scan.join(table.move(tokens, first + 2, last - 2, 1, {})):gsub("[%w_]+ ?:: ?", "")
  local shielded = text:gsub('"[^"]*"', '""'):gsub("%b()", function(arguments)
    return (arguments:gsub(",", "\0"))
  end)
  for each in shielded:gmatch("[%a_][^,]*") do
    local name = each:match("^[%w_]+"):match("^_*(.-)_*$")
    kept[#kept + 1] = not HARMLESS[name] and each:gsub("%z", ",") or nil
  end
  return last, kept[1] and ("__attribute__((%s))"):format(table.concat(kept, ", "))
end

---@type DialectRule
local function gnu_attribute(tokens, at)
  return attribute_list(tokens, at + 1)
end

---@type DialectRule
local function alignas(tokens, at)
  local last = partner(tokens, at + 1)
  return last, scan.join(table.move(tokens, at, last, 1, {}))
end

---@type DialectRule
local function with_arguments(tokens, at)
  return text_at(tokens, at + 1) == "(" and partner(tokens, at + 1) or at
end

---@type DialectRule
local function whole_declaration(tokens, at)
  while tokens[at] and tokens[at].text ~= ";" and tokens[at].text ~= "{" do
    at = partner(tokens, at) + 1
  end
  return partner(tokens, at)
end

---@type table<string, DialectRule>
local C_RULES = {
  __attribute__ = gnu_attribute,
  __attribute = gnu_attribute,
  _Alignas = alignas,
  alignas = alignas,
  __asm__ = with_arguments,
  __asm = with_arguments,
  asm = with_arguments,
  ["["] = function(tokens, at)
    if text_at(tokens, at + 1) == "[" then
      return attribute_list(tokens, at)
    end
  end,
}

---@type table<string, DialectRule>
local CXX_RULES = lists.copy(C_RULES, {
  namespace = whole_declaration,
  template = whole_declaration,
  noexcept = with_arguments,
  throw = with_arguments,
  std = function(tokens, at)
    return text_at(tokens, at + 1) == ":" and text_at(tokens, at + 2) == ":" and at + 2 or nil
  end,
  -- The braces of `extern "C" { ... }` go, and what is between them stays.
  extern = function(tokens, at)
    local is_linkage = text_at(tokens, at + 1):find('^"')
    if is_linkage and text_at(tokens, at + 2) == "{" then
      tokens[partner(tokens, at + 2)].text = ";"
      return at + 2
    end
    return is_linkage and at + 1 or at
  end,
  using = function(tokens, at)
    return text_at(tokens, at + 2) ~= "=" and whole_declaration(tokens, at) or nil
  end,
})

---@param tokens SourceToken[]
---@param is_cxx boolean
---@return SourceToken[]
function dialect.plain(tokens, is_cxx)
  local rules, kept, at = is_cxx and CXX_RULES or C_RULES, {}, 1
  while tokens[at] do
    local token, last, attribute = tokens[at], nil, nil
    if rules[token.text] then
      last, attribute = rules[token.text](tokens, at)
    end
    if attribute then
      kept[#kept + 1] = lists.copy(token, { text = attribute, spaced = true, is_attribute = true })
    elseif not last and not NOISE[token.text] then
      token.text = SPELLINGS[token.text] or token.text
      kept[#kept + 1] = token
    end
    at = (last or at) + 1
    if kept[#kept] ~= token and tokens[at] then
      tokens[at].spaced = true
    end
  end
  return kept
end

return dialect
