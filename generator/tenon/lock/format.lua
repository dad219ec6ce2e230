-- The text of abi.lock: a first line with the format, sections of facts, and a last line that
-- counts them, so that a lock which lost lines is never taken for one that promises less.
local format = {}

local FORMAT = 1
local PREAMBLE = [[
# What the released versions promise. The build and `tenon-gen check` hold the spec to it.
# Only `tenon-gen freeze` writes this file. Offsets and sizes are in bytes, on 64-bit Linux.]]

---@param sections Section[]
---@return string
function format.write(sections)
  local lines, count = { "tenon-abi-lock " .. FORMAT, PREAMBLE }, 0
  for _, section in ipairs(sections) do
    table.insert(lines, ("\n[%s]"):format(section.name))
    for _, fact in ipairs(section.facts) do
      table.insert(lines, ("%s = %s"):format(fact.name, fact.value))
    end
    count = count + #section.facts
  end
  return ("%s\n\nend of %d facts\n"):format(table.concat(lines, "\n"), count)
end

---A member's value is its place, then its type.
---@param value string
---@return string? place
---@return string type
function format.split_member(value)
  local place, type = value:match("^(at %d+), (.+)$")
  if not place then
    place, type = value:match("^(after [%w_]+), (.+)$")
  end
  return place, type
end

---@class LockReader
---@field sections Section[]
---@field seen table<string, boolean>
---@field count integer
---@field ended? boolean
local Reader = {}
Reader.__index = Reader

---@param line string
---@param at Position
---@return string? problem
function Reader:line(line, at)
  local heading, total = line:match("^%[([%w_{} ]+)%]$"), line:match("^end of (%d+) facts$")
  local name, value = line:match("^(%.?[%w_{} ]+) = (%C+)$")
  local section = self.sections[#self.sections]
  local key = heading or name and section and section.name .. "\n" .. name
  if self.ended then
    return "there is text after its last line"
  elseif total then
    self.ended = true
    return tonumber(total) ~= self.count
        and ("it has %d facts, and its last line says %s"):format(self.count, total)
      or nil
  elseif not key then
    return "this line is neither a [section] nor a 'name = value' inside one"
  elseif self.seen[key] then
    return ("'%s' appears twice"):format(heading or name)
  elseif heading then
    table.insert(self.sections, { name = heading, facts = {}, at = at })
  elseif name:find("^%.") and not format.split_member(value) then
    return ("'%s' needs a place and a type, as in 'at 8, int'"):format(name)
  else
    table.insert(section.facts, { name = name, value = value, at = at })
    self.count = self.count + 1
  end
  self.seen[key] = true
end

---@param text string with LF line ends
---@param path string
---@param diagnostics Diagnostics
---@return Section[]? sections nil if the lock cannot be trusted
function format.read(text, path, diagnostics)
  local reader = setmetatable({ sections = {}, seen = {}, count = 0 }, Reader)
  local at, problem = { file = path, line = 1 }, nil
  local number, body = text:match("^tenon%-abi%-lock ([1-9]%d*)[ \t]*\n(.*)")
  if not number then
    problem = ("its first line is not 'tenon-abi-lock %d'"):format(FORMAT)
  elseif tonumber(number) > FORMAT then
    local message = "the lock has format %s, and this tenon-gen reads up to %d: use a newer one"
    return diagnostics:error(at, message, number, FORMAT)
  end
  for line in (body or ""):gmatch("([^\n]*)\n?") do
    if problem then
      break
    end
    at, line = { file = path, line = at.line + 1 }, line:match("^.*%S")
    problem = line and not line:find("^#") and reader:line(line, at) or nil
  end
  problem = problem
    or not reader.ended and "it stops before its last line, 'end of N facts'"
    or not reader.seen["family\nname"] and "it names no family"
  if problem then
    return diagnostics:error(
      at,
      "the lock is damaged: %s; restore it from version control",
      problem
    )
  end
  return reader.sections
end

return format
