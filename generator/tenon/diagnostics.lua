-- Collects the errors of a run, so that all of them are reported together.
local MOST_ERRORS = 100

---@class Diagnostic
---@field file string
---@field line? integer
---@field message string

---@class Diagnostics
---@field errors Diagnostic[]
---@field private seen table<string, boolean>
local Diagnostics = {}
Diagnostics.__index = Diagnostics

---@return Diagnostics
function Diagnostics.new()
  return setmetatable({ errors = {}, seen = {} }, Diagnostics)
end

---@param diagnostic Diagnostic
---@return string
local function format(diagnostic)
  local line = diagnostic.line and ":" .. diagnostic.line or ""
  return ("%s%s: %s"):format(diagnostic.file, line, diagnostic.message)
end

---@param at Position
---@param message string a format
---@param ... any
function Diagnostics:error(at, message, ...)
  message = message:format(...):gsub("%s*\n%s*", " "):gsub("%c", "?")
  if #message > 400 then
    message = message:sub(1, 200) .. " ... " .. message:sub(-200)
  end
  local diagnostic = { file = at.file, line = at.line, message = message }
  local key = format(diagnostic)
  if not self.seen[key] and not self:full() then
    self.seen[key] = true
    table.insert(self.errors, diagnostic)
  end
end

---@return boolean
function Diagnostics:failed()
  return #self.errors > 0
end

---@return boolean
function Diagnostics:full()
  return #self.errors >= MOST_ERRORS
end

---The errors, a line each, by file and line, with v9 before v10.
---@return string
function Diagnostics:text()
  local lines, order = {}, {}
  for i, diagnostic in ipairs(self.errors) do
    lines[i] = format(diagnostic) .. "\n"
    local place = ("%s %d %d"):format(diagnostic.file, diagnostic.line or 0, i)
    order[lines[i]] = place:gsub("%d+", function(digits)
      return ("0"):rep(12 - #digits) .. digits
    end)
  end
  table.sort(lines, function(a, b)
    return order[a] < order[b]
  end)
  local more = self:full() and ("stopped at %d errors\n"):format(MOST_ERRORS) or ""
  return table.concat(lines) .. more
end

---Edits between two words, a swap of neighbours counting as one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    rows[i] = { [0] = i }
    for j = 1, #b do
      local best = j
      if i > 0 then
        local substitution = rows[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1)
        best = math.min(rows[i - 1][j] + 1, rows[i][j - 1] + 1, substitution)
      end
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        best = math.min(best, rows[i - 2][j - 2] + 1)
      end
      rows[i][j] = best
    end
  end
  return rows[#a][#b]
end

---The end of a message that offers the nearest of the known names, if one is near.
---@param name any
---@param known table<string, any> by name
---@return string
function Diagnostics:suggest(name, known)
  if type(name) ~= "string" or #name > 64 or self:full() then
    return ""
  end
  local best, least = nil, math.max(2, #name // 3) + 1
  for candidate in pairs(known) do
    if math.abs(#candidate - #name) <= least then
      local edits = distance(name:lower(), candidate:lower())
      if edits < least or (edits == least and best and candidate < best) then
        best, least = candidate, edits
      end
    end
  end
  return best and ("; did you mean '%s'?"):format(best) or ""
end

return Diagnostics
