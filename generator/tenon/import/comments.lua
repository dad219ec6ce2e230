-- Finds the comment that belongs to a declaration, in the file as its author wrote it.
local files = require("tenon.files")

---@class Comments
---@field private files table<string, string[]> the lines of each
local Comments = {}
Comments.__index = Comments

---@return Comments
function Comments.new()
  return setmetatable({ files = {} }, Comments)
end

---@param path string
---@return string[]
function Comments:lines(path)
  if not self.files[path] then
    self.files[path] = {}
    for line in ((files.read_text(path) or "") .. "\n"):gmatch("([^\n]*)\n") do
      table.insert(self.files[path], line)
    end
  end
  return self.files[path]
end

---The first paragraph of the comment that `opening` begins, without its decoration.
---@param lines string[]
---@param number integer the line that `opening` ends
---@param opening string
---@return string?
local function paragraph(lines, number, opening)
  local words, line, is_block = {}, opening, opening:find("^%s*/%*") ~= nil
  while true do
    local inside = is_block and line:match("^(.-)%*/")
    local prose = (inside or line):gsub("^%s*[/*]*[!<]*", "")
    if prose:find("[%w\x80-\xff]") then
      for word in prose:gmatch("[^%s%c]+") do
        table.insert(words, word)
      end
    elseif words[1] then
      break
    end
    number = number + 1
    local goes_on = is_block and not inside or not is_block and (lines[number] or ""):find("^%s*//")
    if not (goes_on and lines[number]) then
      break
    end
    line = lines[number]
  end
  local text = table.concat(words, " "):gsub("[ *]+$", "")
  return text ~= "" and utf8.len(text) and text or nil
end

---@param lines string[]
---@param number integer
---@return string?
local function above(lines, number)
  local first = number - 1
  if (lines[first] or ""):find("%*/%s*$") then
    while lines[first - 1] and not lines[first]:find("/*", 1, true) do
      first = first - 1
    end
    return lines[first]:find("^%s*/%*") and paragraph(lines, first, lines[first]) or nil
  end
  while (lines[first] or ""):find("^%s*//") do
    first = first - 1
  end
  return first + 1 < number and paragraph(lines, first + 1, lines[first + 1]) or nil
end

---The comment after the declaration on its last line, or else the one just above it.
---@param place { file: SourceFile, line: integer, last_line?: integer }
---@return string?
function Comments:of(place)
  local lines = self:lines(place.file.path)
  local after = (lines[place.last_line] or ""):match(";%s*(/[/*].*)")
  if after then
    -- A // below this line is about the next declaration.
    return paragraph(after:find("^//") and {} or lines, place.last_line, after)
  end
  return above(lines, place.line)
end

return Comments
