-- The compiler, for C or else C++. It preprocesses the header, and works out every number in the
-- draft.
local fault = require("tenon.import.fault")
local files = require("tenon.files")
local lists = require("tenon.lists")
local process = require("tenon.process")

---@class Compiler
---@field folder string for scratch files, until it is closed
---@field header string
---@field flags string[]
---@field is_cxx boolean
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
  local compiler =
    { folder = folder, header = header, flags = flags, values = {}, wanted = {}, is_cxx = false }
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
  local variable, language = self.is_cxx and "CXX" or "CC", self.is_cxx and "C++" or "C"
  for word in (os.getenv(variable) or ""):gmatch("%S+") do
    table.insert(words, word)
  end
  words[1] = words[1] or self.is_cxx and "c++" or "cc"
  local line = process.line(lists.extend(lists.extend(words, { "-w" }), arguments))
  local pipe = assert(io.popen(("%s </dev/null 2>%s"):format(line, process.line { errors })))
  local output = pipe:read(LARGEST_OUTPUT + 1) or ""
  local succeeded, _, status = pipe:close()
  if #output > LARGEST_OUTPUT then
    fault("%s is over the limit of %d MiB, once preprocessed", self.header, LARGEST_OUTPUT >> 20)
  elseif status == 127 then
    local message = "import needs a %s compiler, and '%s' is not there: install one, or set %s"
    fault(message, language, words[1], variable)
  elseif not succeeded then
    local said = ""
    for text in io.lines(errors) do
      said = said .. "\n" .. text
      if #said > LONGEST_COMPLAINT then
        break
      end
    end
    local message = ("%s does not compile as %s on its own:%s"):format(self.header, language, said)
    error({ fault = message, is_rejection = true }, 0)
  end
  return output
end

---@param after string C to follow the header
---@return string text with its #define and #include lines still in it
function Compiler:preprocess(after)
  local main = self:write(self.is_cxx and "after.cc" or "after.c", after)
  return self:run(lists.extend({ "-E", "-dD", "-dI", "-include", self.header, main }, self.flags))
end

---@param after string C to follow the preprocessed header
---@param arguments string[]
---@return string output
function Compiler:compile(after, arguments)
  local path = self:write(self.is_cxx and "header.ii" or "header.i", self.source .. after)
  return self:run(lists.extend({ path }, arguments))
end

---@return string preprocessed
function Compiler:accept()
  local text = self:preprocess("")
  self.source =
    text:gsub("\n#define [^\n]*", "\n"):gsub("\n#include[^\n]*", "\n"):gsub("\n#undef [^\n]*", "\n")
  self:compile("", { "-fsyntax-only" })
  return text
end

---Preprocesses the header, and has the compiler accept it: as C, or failing that as C++.
---@return string
function Compiler:read()
  local is_c, as_c = pcall(self.accept, self)
  if is_c then
    return as_c
  end
  local rejection = as_c --[[@as Fault]]
  if not rejection.is_rejection then
    error(rejection, 0)
  end
  self.is_cxx = true
  local is_cxx, as_cxx = pcall(self.accept, self)
  if not is_cxx then
    fault("%s\n%s", rejection.fault, as_cxx --[[@as Fault]].fault or as_cxx)
  end
  return as_cxx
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
  local wanted, lines = self.wanted, { "void tenon_measure(void) {" }
  if #wanted == 0 then
    return false
  end
  for i, expression in ipairs(wanted) do
    local probe = [[__asm__ volatile("\n.ascii \"tenon-value %d %%0\"" : : "i"((long long)(%s)));]]
    table.insert(lines, probe:format(i, expression))
  end
  local assembly = self:compile(table.concat(lines, "\n") .. "\n}\n", { "-S", "-o", "-" })
  for i, value in assembly:gmatch("tenon%-value (%d+) [$#]?(%-?%d+)") do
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
