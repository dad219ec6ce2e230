-- Runs one spec file, which sees only the given words, and lists what it declares.
local lists = require("tenon.lists")

local sandbox = {}

local NOT_ASCII = "near a character that is not ASCII, such as a no-break space or a curly quote"
local MOST_INSTRUCTIONS = 10000000
local MOST_SECONDS = 10
local MOST_KIB = 48 * 1024
-- Small, since a string that doubles at each instruction fills the memory in thirty.
local INSTRUCTIONS_PER_CHECK = 8

local CHUNK = "=spec"

-- `rep` and patterns are left out: one call of either can outlast any limit.
local STRING_METHODS = { format = string.format, lower = string.lower, upper = string.upper }

---Stands in for an unknown word, so that the rest of the file is still checked.
local unknown = {}
local function absorb()
  return unknown
end
setmetatable(
  unknown,
  { __call = absorb, __index = absorb, __newindex = absorb, __metatable = true }
)

---@class Reader
---@field path string
---@field words table<string, Word>
---@field diagnostics Diagnostics
---@field declarations Declaration[]
---@field behind table<table, Declaration> by the value that the spec was handed for it
---@field nested table<Declaration, boolean>
local Reader = {}
Reader.__index = Reader

---The line of the spec that is running.
---@return Position
function Reader:here()
  for level = 2, 10 do
    local frame = debug.getinfo(level, "Sl")
    if frame and frame.source == CHUNK then
      return { file = self.path, line = frame.currentline }
    end
  end
  return { file = self.path }
end

---@param declaration Declaration
---@param item any
function Reader:add_item(declaration, item)
  local accepted, child = self.words[declaration.word].items, self.behind[item]
  if accepted == "strings" and type(item) == "string" then
    table.insert(declaration.items, item)
  elseif type(accepted) == "table" and child and accepted[child.word] then
    self.nested[child] = true
    table.insert(declaration.items, child)
  elseif item ~= unknown then
    local expected = accepted == "strings" and "strings"
      or type(accepted) == "table" and table.concat(lists.keys(accepted), ", ")
    self.diagnostics:error(
      child and child.at or declaration.at,
      "%s holds only %sattributes (name = value), not a %s",
      declaration.word,
      expected and expected .. " and " or "",
      child and child.word or type(item)
    )
  end
end

---@param declaration Declaration
---@param key string
---@param value any
function Reader:add_attribute(declaration, key, value)
  local shapes, at = self.words[declaration.word].attributes, declaration.at
  if not shapes[key] then
    local hint = self.diagnostics:suggest(key, shapes)
    self.diagnostics:error(at, "unknown attribute '%s' of %s%s", key, declaration.word, hint)
  elseif value ~= unknown then
    local checked, problem = shapes[key](value, self.diagnostics)
    if checked == nil then
      self.diagnostics:error(at, "'%s' %s", key, problem)
    end
    declaration.attributes[key] = checked
  end
end

---@param declaration Declaration
---@param attributes any
function Reader:describe(declaration, attributes)
  if type(attributes) ~= "table" or getmetatable(attributes) then
    self.diagnostics:error(declaration.at, "%s takes its attributes in braces", declaration.word)
    return
  end
  local keys, unread = lists.keys(attributes), 0
  for _ in pairs(attributes) do
    unread = unread + 1
  end
  for _, item in ipairs(attributes) do
    self:add_item(declaration, item)
    unread = unread - 1
  end
  for _, key in ipairs(keys) do
    self:add_attribute(declaration, key, attributes[key])
  end
  if unread > #keys then
    self.diagnostics:error(declaration.at, "%s has a nil entry or a stray key", declaration.word)
  end
end

---@param word string
---@param argument any
---@param extra any
---@return table
function Reader:declare(word, argument, extra)
  local at, bare = self:here(), self.words[word].bare
  if not bare and (type(argument) ~= "string" or extra ~= nil) then
    if argument ~= unknown then
      self.diagnostics:error(at, '%s takes one string first: %s "..." { ... }', word, word)
    end
    return unknown
  end
  local declaration = { word = word, text = "", attributes = {}, items = {}, at = at }
  if bare then
    self:describe(declaration, argument)
  else
    declaration.text = argument
  end
  local handle = setmetatable({}, {
    __call = function(handle, attributes)
      self:describe(declaration, attributes)
      return handle
    end,
    __metatable = true,
  })
  self.behind[handle] = declaration
  table.insert(self.declarations, declaration)
  return handle
end

---@return table
function Reader:environment()
  local globals = { ipairs = ipairs }
  for word in pairs(self.words) do
    globals[word] = function(argument, extra)
      return (self:declare(word, argument, extra))
    end
  end
  return setmetatable({}, {
    __index = function(_, name)
      if not globals[name] and not self.diagnostics:full() then
        local hint = self.diagnostics:suggest(name, self.words)
        self.diagnostics:error(self:here(), "unknown word '%s'%s", tostring(name), hint)
      end
      return globals[name] or unknown
    end,
    __newindex = function(_, name)
      local message = "'%s' is set outside any declaration; a variable needs 'local'"
      self.diagnostics:error(self:here(), message, tostring(name))
    end,
  })
end

---@return fun()
local function watchdog()
  local instructions, kib, started = 0, collectgarbage("count"), os.clock()
  local function is_full()
    return collectgarbage("count") - kib > MOST_KIB
  end
  return function()
    instructions = instructions + INSTRUCTIONS_PER_CHECK
    local late = instructions % 1024 == 0 and os.clock() - started > MOST_SECONDS
    if instructions > MOST_INSTRUCTIONS or late then
      error("the spec does not finish: is this an endless loop?", 0)
    elseif is_full() and collectgarbage() and is_full() then
      error(("the spec takes over %d MiB of memory"):format(MOST_KIB // 1024), 0)
    end
  end
end

---Runs the chunk under limits. The count covers the words too, so it bounds declarations.
---@param chunk function
---@return boolean finished
function Reader:run(chunk)
  local thread = coroutine.create(chunk)
  local strings = getmetatable("")
  local check = watchdog()
  local methods = strings.__index
  -- Only the spec's own code is confined: the words need every string method.
  strings.__index = function(_, key)
    return (debug.getinfo(2, "S").source == CHUNK and STRING_METHODS or methods)[key]
  end
  debug.sethook(thread, check, "", INSTRUCTIONS_PER_CHECK)
  local finished, problem = coroutine.resume(thread)
  strings.__index = methods
  if finished then
    return true
  end
  local at = { file = self.path }
  for level = 10, 0, -1 do
    local frame = debug.getinfo(thread, level, "Sl")
    at.line = frame and frame.source == CHUNK and frame.currentline or at.line
  end
  self.diagnostics:error(at, "%s", (tostring(problem):gsub("^.-:%d+: ", "")))
  return false
end

---@param path string
---@param text string
---@param words table<string, Word>
---@param diagnostics Diagnostics
---@return Declaration[]? declarations those at the top level, in order; nil if the file stops short
function sandbox.read(path, text, words, diagnostics)
  local reader = setmetatable({
    path = path,
    words = words,
    diagnostics = diagnostics,
    declarations = {},
    behind = {},
    nested = {},
  }, Reader)
  local chunk, problem = load(text, CHUNK, "t", reader:environment())
  if not chunk then
    local line, message = tostring(problem):match("^spec:(%d+): (.*)")
    message = (message or tostring(problem)):gsub("near '<\\[12]%d%d>'$", NOT_ASCII)
    diagnostics:error({ file = path, line = tonumber(line) }, "%s", message)
  end
  if not (chunk and reader:run(chunk)) then
    return nil
  end
  return lists.map(reader.declarations, function(declaration)
    return not reader.nested[declaration] and declaration or nil
  end)
end

return sandbox
