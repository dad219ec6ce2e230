-- Parses the attributes that move a member: packed, aligned and _Alignas. All others are refused.
local Tokens = require("tenon.c.tokens")
local lists = require("tenon.lists")

local attributes = {}

---@class Placement
---@field packed? boolean
---@field alignments? string[] as written; the largest counts

local GNU = lists.set { "__attribute__", "__attribute" }
local ALIGNAS = lists.set { "_Alignas", "alignas" }
local DEFAULT_ALIGNMENT = "16"

---@param word string
---@return boolean
function attributes.begins(word)
  return GNU[word] or ALIGNAS[word] or false
end

---@param tokens Tokens
---@return string
local function argument(tokens)
  tokens:expect("(")
  local text = tokens:take_balanced()
  tokens:expect(")")
  return text
end

---@param placement Placement|CType
---@param more Placement|CType
---@return any placement a copy that has both
function attributes.merge(placement, more)
  local alignments = lists.extend(lists.copy(placement.alignments or {}), more.alignments or {})
  return lists.copy(placement, { packed = more.packed, alignments = alignments[1] and alignments })
end

---@param tokens Tokens
---@return Placement
local function one(tokens)
  local name = tokens:take().text:gsub("^__(.+)__$", "%1")
  if name == "aligned" then
    return { alignments = { tokens:peek().text == "(" and argument(tokens) or DEFAULT_ALIGNMENT } }
  elseif name ~= "packed" then
    Tokens.fail(
      "the attribute '%s' is not one that a spec can describe: packed and aligned are",
      name
    )
  end
  return { packed = true }
end

---Takes the attributes that come next, if any.
---@param tokens Tokens
---@param placement Placement what has been said so far
---@param gnu_only? boolean leave _Alignas, which is never about a struct's type
---@return Placement
function attributes.take(tokens, placement, gnu_only)
  while GNU[tokens:peek().text] or ALIGNAS[tokens:peek().text] and not gnu_only do
    if ALIGNAS[tokens:take().text] then
      placement = attributes.merge(placement, { alignments = { argument(tokens) } })
    else
      tokens:expect("(")
      tokens:expect("(")
      repeat
        placement = attributes.merge(placement, one(tokens))
      until not tokens:accept(",")
      tokens:expect(")")
      tokens:expect(")")
    end
  end
  return placement
end

---Restates a struct's attributes as its members': to pack it is to pack each of them, and to
---align it is to align the first.
---@param placement Placement
---@param fields Declared[]
function attributes.distribute(placement, fields)
  for i, field in ipairs(fields) do
    if
      field.type.fields
      and not field.name
      and (placement.packed or i == 1 and next(placement))
    then
      Tokens.fail("an anonymous member cannot be packed or aligned from outside: give it a name")
    end
    field.type = attributes.merge(field.type, i == 1 and placement or { packed = placement.packed })
  end
end

return attributes
