-- Splits the preprocessor's output into tokens and macros, each with the place that it came from.
local lists = require("tenon.lists")

local scan = {}

---@class SourceFile
---@field path string
---@field system? boolean
---@field parent? SourceFile the file that included it
---@field spelling? string how that file named it, such as <time.h>

---@class SourceToken
---@field text string
---@field spaced boolean whether a blank comes before it
---@field file SourceFile
---@field line integer
---@field pragmas Pragmas those in force
---@field is_attribute? boolean it stands for a whole attribute

---The pragmas that change the structs after them.
---@class Pragmas
---@field pack? integer
---@field pushed? { label?: string, pack?: integer, pushed?: table } what `pack(pop)` restores
---@field other? string one that a spec cannot describe

---@class Macro
---@field name string
---@field body SourceToken[]
---@field file SourceFile
---@field line integer

---@class Scanned
---@field tokens SourceToken[]
---@field macros Macro[] those without parameters that are still defined at the end
---@field header SourceFile the one that was asked for

---@param line string
---@param first integer
---@return integer last
local function end_of_token(line, first)
  local quote = line:match("^[\"']", first)
  if not quote then
    return select(2, line:find("^%.?%d[%w.]*", first))
      or select(2, line:find("^[%w_$\x80-\xff]+", first))
      or first
  end
  local at = first + 1
  while at < #line and line:sub(at, at) ~= quote do
    at = at + (line:sub(at, at) == "\\" and 2 or 1)
  end
  return at
end

---@param tokens SourceToken[]
---@param text string
---@param file SourceFile
---@param line integer
---@param pragmas Pragmas
---@return SourceToken[] tokens
local function split(tokens, text, file, line, pragmas)
  local last, first = -1, text:find("%S")
  while first do
    local spaced = first > last + 1
    last = end_of_token(text, first)
    tokens[#tokens + 1] =
      { text = text:sub(first, last), spaced = spaced, file = file, line = line, pragmas = pragmas }
    first = text:find("%S", last + 1)
  end
  return tokens
end

---@param tokens { text: string, spaced: boolean }[]
---@return string
function scan.join(tokens)
  local words = lists.map(tokens, function(token)
    return (token.spaced and " " or "") .. token.text
  end)
  return (table.concat(words):gsub("^ ", ""))
end

---Follows a line marker: flag 1 enters a file, 2 returns to one, and 3 marks it as the system's.
---@param file SourceFile
---@param escaped string
---@param flags string
---@param spelling? string
---@return SourceFile
local function follow(file, escaped, flags, spelling)
  local path = escaped:gsub("\\(.)(%d?%d?)", function(first, rest)
    return first:find("[0-3]") and #rest == 2 and string.char(tonumber(first .. rest, 8))
      or first .. rest
  end)
  if flags:find("1") then
    return { path = path, system = flags:find("3") ~= nil, parent = file, spelling = spelling }
  end
  file = flags:find("2") and file.parent or file
  return file.path == path and file or lists.copy(file, { path = path })
end

---@param pragmas Pragmas
---@param arguments string those of a #pragma pack
---@return Pragmas
local function pack(pragmas, arguments)
  local action, label = arguments:match("^%s*(%l*)"), arguments:match(",%s*([%a_][%w_]*)")
  local size = tonumber(arguments:match("%f[%w_]%d%w*") or "0")
  local limit, pushed = size ~= 0 and size or nil, pragmas.pushed
  if action == "push" then
    pushed, limit = { label = label, pack = pragmas.pack, pushed = pushed }, limit or pragmas.pack
  elseif action == "pop" then
    while label and pushed and pushed.label ~= label do
      pushed = pushed.pushed
    end
    limit, pushed = limit or pushed and pushed.pack, pushed and pushed.pushed
  end
  return { pack = limit, pushed = pushed, other = pragmas.other }
end

---@param pragmas Pragmas
---@param name string
---@param rest string
---@return Pragmas
local function follow_pragma(pragmas, name, rest)
  if name == "pack" then
    return pack(pragmas, rest:match("%((.*)%)") or "")
  elseif name == "scalar_storage_order" or name == "ms_struct" or name == "options" then
    local ends = rest:find("default") or rest:find("off") or rest:find("reset")
    return { pack = pragmas.pack, pushed = pragmas.pushed, other = not ends and name or nil }
  end
  return pragmas
end

---@param text string
---@return Scanned
function scan.read(text)
  local tokens, macros, defined = {}, {}, {}
  local file, number, spelling = { path = "<none>" }, 0, nil
  local header, pragmas = file, {}
  for line in text:gmatch("([^\n]*)\n") do
    number = number + 1
    local marked, path, flags = line:match('^# (%d+) "(.*)"([%d ]*)$')
    local directive, name, rest = line:match("^%s*#%s*([%a_]*)%s*([%w_]*)(.*)")
    if marked then
      local forced = flags:find("1") and file.path:find("^<") and not path:find("^<")
      file, number = follow(file, path, flags, spelling), tonumber(marked) - 1
      header = forced and file or header
    elseif not directive then
      split(tokens, line, file, number, pragmas)
    elseif directive == "pragma" then
      pragmas = follow_pragma(pragmas, name, rest)
    elseif directive:find("^include") then
      spelling = rest:match('^[<"].-[>"]')
    elseif directive == "define" and not rest:find("^%(") and not file.path:find("^<") then
      defined[name] =
        { name = name, body = split({}, rest, file, number, pragmas), file = file, line = number }
      table.insert(macros, defined[name])
    elseif directive == "undef" then
      defined[name] = nil
    end
  end
  macros = lists.map(macros, function(macro)
    return defined[macro.name] == macro and macro or nil
  end)
  return { tokens = tokens, macros = macros, header = header }
end

return scan
