-- A later version lists only what changed. One that is pasted from a header lists everything, and
-- then C gives its order and its omissions a meaning, which the result must not contradict.
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local pasted = {}

local OF_A_PARAMETER =
  { "name", "flow", "hold", "length", "single", "is_read_later", "values", "mask" }
local OF_A_MEMBER =
  { "name", "bits", "length", "required", "failure", "refresh", "stub", "doc", "values", "mask" }
local EDITS = {
  "after",
  "clear",
  "down",
  "fill",
  "least_rows",
  "max",
  "never_null",
  "to_newer",
  "to_older",
  "up",
  "when",
}

---@param a table
---@param b table
---@param keys string[]
---@return boolean
local function agree(a, b, keys)
  for _, key in ipairs(keys) do
    if a[key] ~= b[key] then
      return false
    end
  end
  return true
end

---Whether a member is restated with no change, for which pasting is the only reason.
---@param member Member
---@return boolean
local function is_repeated(member)
  local earlier = member.previous
  if not earlier then
    return false
  end
  local same = not member.written:find("enum%s*{")
    and types.identity(member.type) == types.identity(earlier.type)
    and agree(member, earlier, OF_A_MEMBER)
    and agree(member.change, {}, EDITS)
  for i, param in ipairs(same and member.params or {}) do
    same = same and agree(param, earlier.params[i], OF_A_PARAMETER)
  end
  return same == true
end

---@param struct Struct
---@param listed Member[]
---@param is_whole boolean
---@param only_new boolean
local function check_order(struct, listed, is_whole, only_new)
  local place, earliest = {}, nil
  for i, member in ipairs(struct.members) do
    place[member] = i
  end
  for i = #listed, 1, -1 do
    local member = listed[i]
    local is_placed = member.change.after ~= nil
    local is_late = earliest
      and place[member] > place[earliest]
      and not (member.when and earliest.when)
    if not is_placed and earliest and is_late then
      local after = not is_whole and '"..."' or i > 1 and ("%q"):format(listed[i - 1].name)
      if not (only_new and member.previous) then
        struct.lineage.scope.diagnostics:error(
          member.at,
          "'%s' is listed before '%s', and would be laid out after it: add after = %s to '%s'",
          member.name,
          earliest.name,
          after or "false",
          member.name
        )
      end
    elseif not is_placed then
      earliest = member
    end
  end
end

---@param struct Struct once its members are bound
---@param is_table boolean
function pasted.check(struct, is_table)
  local listed, repeated = struct.listed or {}, 0
  for _, member in ipairs(listed) do
    repeated = repeated + (is_repeated(member) and 1 or 0)
  end
  local omitted = lists.map(struct.members, function(member)
    return member.previous and not member.written and not next(member.change) and member or nil
  end)
  -- A table's changes are often listed by topic, and now and then a slot is repeated beside them.
  local is_pasted = repeated > 0 and (not is_table or repeated >= #omitted)
  for _, member in ipairs(is_pasted and omitted or {}) do
    struct.lineage.scope.diagnostics:error(
      listed[1].at,
      "this repeats members that do not change, yet leaves out '%s': remove \"%s\" if it is gone, or"
        .. " else list all members, or only those that change",
      member.name,
      member.name
    )
  end
  local is_whole = #listed == #struct.members
  if struct.keyword ~= "union" and (is_whole or repeated > 0 or not is_table) then
    check_order(struct, listed, is_whole, not is_whole and repeated == 0)
  end
end

return pasted
