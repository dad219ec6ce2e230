-- The C compiler, $CC or cc: it preprocesses the header, and works out every number in the draft.
local fault = require("tenon.import.fault")
local files = require("tenon.files")
local lists = require("tenon.lists")
local process = require("tenon.process")

---@class Compiler
---@field folder string for scratch files, until it is closed
---@field header string
---@field flags string[]
---@field private source string the header, preprocessed
---@field private values table<string, integer>
---@field private wanted string[]
local Compiler = {}
Compiler.__index = Compiler

local LARGEST_OUTPUT = 64 << 20
local LONGEST_COMPLAINT = 1000

---@param header string
---@param flags string[] for the preprocessor
---@return Compiler
function Compiler.new(header, flags)
  local folder = process.answer { "mktemp", "-d", "-t", "tenon-import.XXXXXX" }
    or fault("cannot make a temporary folder")
  local compiler = { folder = folder, header = header, flags = flags, values = {}, wanted = {} }
  return setmetatable(compiler, Compiler)
end

function Compiler:__close()
  os.execute(process.line { "rm", "-rf", "--", self.folder })
end

---@param name string within the scratch folder
---@param text string
---@return string path
function Compiler:write(name, text)
  local path = self.folder .. "/" .. name
  local written, problem = files.write_all { { path = path, text = text } }
  if not written then
    fault("%s", problem)
  end
  return path
end

---@param arguments string[]
---@return string output
function Compiler:run(arguments)
  local words, errors = {}, self.folder .. "/errors"
  for word in (os.getenv("CC") or ""):gmatch("%S+") do
    table.insert(words, word)
  end
  words[1] = words[1] or "cc"
  local line = process.line(lists.extend(lists.extend(words, { "-w" }), arguments))
  local pipe = assert(io.popen(("%s </dev/null 2>%s"):format(line, process.line { errors })))
  local output = pipe:read(LARGEST_OUTPUT + 1) or ""
  local succeeded, _, status = pipe:close()
  if #output > LARGEST_OUTPUT then
    fault("%s is over the limit of %d MiB, once preprocessed", self.header, LARGEST_OUTPUT >> 20)
  elseif status == 127 then
    fault("import needs a C compiler, and '%s' is not there: install one, or set CC", words[1])
  elseif not succeeded then
    local said = ""
    for text in io.lines(errors) do
      said = said .. "\n" .. text
      if #said > LONGEST_COMPLAINT then
        break
      end
    end
    fault("%s does not compile as C on its own:%s", self.header, said)
  end
  return output
end

---@param after string C to follow the header
---@return string text with its #define and #include lines still in it
function Compiler:preprocess(after)
  local main = self:write("after.c", after)
  return self:run(lists.extend({ "-E", "-dD", "-dI", "-include", self.header, main }, self.flags))
end

---Preprocesses the header, and has the compiler accept it.
---@return string
function Compiler:read()
  local text = self:preprocess("")
  self.source = text:gsub("\n#define [^\n]*", "\n"):gsub("\n#include[^\n]*", "\n")
  self:run { "-fsyntax-only", self:write("header.i", self.source) }
  return text
end

---The value of an integer constant expression. It is nil until `measure` has run, so that one run
---of the compiler answers many questions.
---@param expression string
---@return integer?
function Compiler:value(expression)
  local value = expression:find("^[1-9]%d?%d?%d?%d?%d?$") and tonumber(expression)
    or self.values[expression]
  self.wanted[#self.wanted + 1] = not value and expression or nil
  return value --[[@as integer?]]
end

---Reads the values out of assembly text, so that nothing has to run.
---@return boolean measured false if there was no open question
function Compiler:measure()
  local wanted, lines = self.wanted, { self.source, "void tenon_measure(void) {" }
  if #wanted == 0 then
    return false
  end
  for i, expression in ipairs(wanted) do
    local probe = [[__asm__ volatile("\n.ascii \"tenon-value %d %%0\"" : : "i"((long long)(%s)));]]
    table.insert(lines, probe:format(i, expression))
  end
  local path = self:write("measure.i", table.concat(lines, "\n") .. "\n}\n")
  for i, value in self:run({ "-S", "-o", "-", path }):gmatch("tenon%-value (%d+) [$#]?(%-?%d+)") do
    self.values[wanted[tonumber(i)]] = math.tointeger(tonumber(value))
  end
  for _, expression in ipairs(wanted) do
    if not self.values[expression] then
      fault("the compiler gives no value for '%s'", expression)
    end
  end
  self.wanted = {}
  return true
end

return Compiler
