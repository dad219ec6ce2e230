-- Tells a misnamed file of a spec, which would go unread, from a backup or an unrelated file.
local lists = require("tenon.lists")

local BACKUP_MARKS =
  { "^[.#~]", "~$", "copy", "%.bak", "backup", "%.orig", "%.rej$", "%.old", "%.sw.$", "%(%d+%)" }
local BY_STEM = { family = "family.lua", contract = "contract.lua", contracts = "contract.lua" }
-- What an editor gives a file that it takes for prose. Other endings may be notes or headers.
local TEXTS = lists.set { "", "txt", "text", "rtf" }
local SOURCES = lists.set { "c", "cc", "cpp", "cxx" }

---@param name string in lower case
---@return boolean
local function is_backup(name)
  for _, mark in ipairs(BACKUP_MARKS) do
    if name:find(mark) then
      return true
    end
  end
  return false
end

---The spec's file that a name resembles.
---@param name string in lower case, without blanks
---@return string?
local function meant(name)
  local stem, ending = name:match("^([^.,]*)[.,]*(%w*)")
  local digits = stem:match("^v[-_]?0*(%d+)$") or stem:match("^version[-_]?0*(%d+)$")
  local is_lua = TEXTS[ending] or ending:find("^[lua][lua]%w?%w?$")
  if stem:find("^abi[-_]?lock$") or stem == "abi" and ending:find("^l[ock][ock]") then
    return "abi.lock"
  elseif digits and SOURCES[ending] then
    return ("v%s.c"):format(digits)
  end
  return is_lua and (digits and ("v%s.lua"):format(digits) or BY_STEM[stem]) or nil
end

---@param name string of a file in a spec's folder
---@param present table<string, boolean> all the names there
---@return string? mistake
return function(name, present)
  local plain = name:lower():gsub("[%s\x80-\xff]", "")
  local proper = meant(plain)
  if is_backup(plain) then
    return nil
  elseif name == proper and not name:find("%d%d%d%d%d%d%d") then
    local version = name:gsub("%.c$", ".lua")
    return not present[version] and ("these adapters have no %s beside them"):format(version) or nil
  elseif
    proper
    and proper ~= name
    and (not present[proper] or plain:gsub("%.txt$", "") == proper)
  then
    local advice = present[proper] and "merge it into %s, or remove it" or "rename it %s"
    return ("'%s' would not be read under this name: " .. advice):format(name, proper)
  elseif plain:find("%.lua$") or plain:find("%.lua%.txt$") then
    return "a spec's files are family.lua, contract.lua and v<N>.lua, as in v3.lua"
  end
end
