-- Compares two types as the lock spells them.
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local types = require("tenon.c.types")

---@param old any
---@param new any
---@return boolean
local function same(old, new)
  if type(old) ~= "table" or type(new) ~= "table" then
    return old == new
  end
  for key in pairs(lists.copy(old, new)) do
    if not same(old[key], new[key]) then
      return false
    end
  end
  return true
end

---A parameter may be renamed. One that takes another's name has swapped places with it, though,
---even if their types are the same.
---@param old CType
---@param new CType changed to have the old names wherever that is harmless
local function forgive_renames(old, new)
  local old_names, new_names = {}, {}
  for i, param in ipairs(old.params or {}) do
    old_names[param.name or i] = true
  end
  for i, param in ipairs(new.params or {}) do
    new_names[param.name or i] = true
  end
  for i, part in ipairs(new.params or new.fields or {}) do
    local earlier = (old.params or old.fields or {})[i]
    if earlier then
      forgive_renames(earlier.type, part.type)
    end
    if earlier and new.params and not old_names[part.name] and not new_names[earlier.name] then
      part.name = earlier.name
    end
  end
  local old_inner, new_inner = old.to or old.of or old.returns, new.to or new.of or new.returns
  if old_inner and new_inner then
    forgive_renames(old_inner, new_inner)
  end
end

---@class Mismatch
---@field what string
---@field old string
---@field new string

---@param old CType a function
---@param new CType likewise
---@return Mismatch[]
local function between_functions(old, new)
  local found = {}
  if not same(old.returns, new.returns) then
    found[1] = { what = "result", old = types.spell(old.returns), new = types.spell(new.returns) }
  end
  local before, after = types.spell_params(old), types.spell_params(new)
  for i = 1, math.max(#before, #after) do
    if before[i] ~= after[i] then
      local what = "parameter " .. i
      table.insert(found, { what = what, old = before[i] or "(none)", new = after[i] or "(none)" })
      -- After an insertion every later one differs, which says no more.
      if #before ~= #after then
        break
      end
    end
  end
  return found
end

---The differences that matter to a compiled program, each as narrow as it can be told.
---@param old_text string
---@param new_text string
---@return Mismatch[]
return function(old_text, new_text)
  if old_text == new_text then
    return {}
  end
  local whole = { { what = "type", old = old_text, new = new_text } }
  local old, new = parser.declaration(old_text, true), parser.declaration(new_text, true)
  -- An enum written in place has no spelling, and only a damaged lock holds one.
  if not (old and new) or old_text:find("enum%s*{") then
    return whole
  end
  forgive_renames(old.type, new.type)
  if same(old, new) then
    return {}
  end
  local before, after = old.type.to, new.type.to
  local narrow = {}
  if before and after and before.params and after.params then
    narrow = between_functions(before, after)
  end
  return narrow[1] and narrow or whole
end
