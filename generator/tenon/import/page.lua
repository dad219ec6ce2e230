-- Writes a spec file, in the style of those that people write.
local lists = require("tenon.lists")

local WIDTH = 100

---@class Page
---@field private chunks { text: string, is_todo?: boolean }[] a declaration each, or a part of one
---@field private indent string
local Page = {}
Page.__index = Page

---@return Page
function Page.new()
  return setmetatable({ chunks = {}, indent = "" }, Page)
end

---A Lua string on one line.
---@param text string
---@return string
function Page.quote(text)
  if text:find('"') and not text:find("['\\%c]") then
    return "'" .. text .. "'"
  end
  return (("%q"):format(text):gsub("\\\n", "\\n"))
end

---@param text string
---@param pattern string matches one unbreakable piece, with the blank after it
---@param first integer the room on the first line
---@param margin string what begins the others
---@return string
local function fold(text, pattern, first, margin)
  local lines, room = { "" }, first
  for piece in text:gmatch(pattern) do
    if lines[#lines] ~= "" and #lines[#lines] + #piece > room then
      lines[#lines], room = lines[#lines]:gsub(" $", ""), WIDTH - #margin - 3
      table.insert(lines, "")
    end
    lines[#lines] = lines[#lines] .. piece
  end
  return table.concat(lines, "\n" .. margin)
end

---A Lua string that starts at `column`, on several lines if it is long.
---@param text string
---@param column integer
---@param is_c? boolean it breaks between parameters or members, not between words
---@return string
local function literal(text, column, is_c)
  local short = Page.quote(text)
  if
    column + #short <= WIDTH - 2
    or text:find("]=*]")
    or text:find("]$")
    or is_c and text:find('"')
  then
    return short
  end
  local opening = is_c and not text:find("{ ") and text:match("^.-[%w_)]%(")
  local margin = opening and #opening < 50 and column + 2 + #opening or is_c and column + 2 or 4
  local pattern = is_c and "[^,;]+[,;]? ?" or "%S+ ?"
  return "[[" .. fold(text, pattern, WIDTH - column - 4, (" "):rep(margin)) .. "]]"
end

---@param text string
function Page:add(text)
  table.insert(self.chunks, { text = self.indent .. text })
end

function Page:blank()
  local last = self.chunks[#self.chunks]
  self.chunks[#self.chunks + 1] = last and last.text ~= "" and { text = "" } or nil
end

---@param prose string
---@param indent string
---@return string
local function comment(prose, indent)
  local lead = indent .. "-- "
  return lead .. fold(prose:gsub("%c", " "), "%S+ ?", WIDTH - #lead, lead)
end

---@param prose string
function Page:comment(prose)
  table.insert(self.chunks, { text = comment(prose, self.indent) })
end

---A choice that the generator could not notice was still open.
---@param message string a format
---@param ... any
function Page:todo(message, ...)
  table.insert(self.chunks, { text = "todo " .. literal(message:format(...), 5), is_todo = true })
end

---`name = "text"`, or nil.
---@param name string
---@param text? string
---@return string?
function Page.attribute(name, text)
  return text and ("%s = %s"):format(name, literal(text, #name + 7))
end

---@param word string
---@param text string
---@param ... string? what goes in its braces
function Page:declare(word, text, ...)
  local entries = {}
  for i = 1, select("#", ...) do
    entries[#entries + 1] = select(i, ...)
  end
  self:declare_list(word, text, entries)
end

---@param word string
---@param text string
---@param entries string[]
function Page:declare_list(word, text, entries)
  local head = ("%s %s"):format(word, literal(text, #self.indent + #word + 1, true))
  local inline, inner = (" { %s }"):format(table.concat(entries, ", ")), "\n  " .. self.indent
  if #self.indent + #head:match("[^\n]*$") + #inline >= WIDTH or inline:find("\n") then
    inline = (" {%s%s,\n%s}"):format(inner, table.concat(entries, "," .. inner), self.indent)
  end
  self:add(head .. (entries[1] and inline or "") .. (self.indent ~= "" and "," or ""))
end

---Starts a declaration that holds others.
---@param word string
---@param text string
function Page:open(word, text)
  self:blank()
  self:add(("%s %s {"):format(word, Page.quote(text)))
  self.indent = "  "
end

---Inside such a declaration, an attribute if it has a value.
---@param name string
---@param text? string
function Page:set(name, text)
  if text then
    self:add(Page.attribute(name, text) .. ",")
  end
end

function Page:close()
  self.indent = ""
  self:add("}")
  self:blank()
end

---Puts each of the generator's errors above what it is about, as a comment.
---@param errors { line: integer, message: string }[] by the lines of `text(true)`
function Page:annotate(errors)
  local chunks, last_line, next_error = {}, 0, 1
  for i, chunk in ipairs(self.chunks) do
    last_line = last_line + (chunk.is_todo and 0 or select(2, chunk.text:gsub("\n", "")) + 1)
    local is_declaration = chunk.text ~= "" and not chunk.text:find("^%-%-") or i == #self.chunks
    while is_declaration and errors[next_error] and errors[next_error].line <= last_line do
      local note = comment("TODO: " .. errors[next_error].message, chunk.text:match("^ *"))
      table.insert(chunks, { text = note })
      next_error = next_error + 1
    end
    table.insert(chunks, chunk)
  end
  self.chunks = chunks
end

---@param without_todos? boolean
---@return string
function Page:text(without_todos)
  local lines = lists.map(self.chunks, function(chunk)
    return not (without_todos and chunk.is_todo) and chunk.text or nil
  end)
  return table.concat(lines, "\n"):gsub("\n+$", "") .. "\n"
end

return Page
