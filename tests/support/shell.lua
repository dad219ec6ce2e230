-- Runs commands and handles scratch files for the busted tests.
local shell = {}

function shell.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

function shell.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

-- run { "cc", "-c", "a.c", cwd = dir, env = { NAME = "value" } } gives { status, out, err }.
function shell.run(command)
  local words = { "cd", shell.quote(command.cwd or "."), "&& env" }
  for name, value in pairs(command.env or {}) do
    words[#words + 1] = shell.quote(name .. "=" .. value)
  end
  for _, word in ipairs(command) do
    words[#words + 1] = shell.quote(word)
  end
  local errors = os.tmpname()
  local pipe = assert(io.popen(table.concat(words, " ") .. " </dev/null 2>" .. errors))
  local out = pipe:read("a")
  local _, how, code = pipe:close()
  local err = shell.read(errors)
  os.remove(errors)
  return { status = how == "signal" and 128 + code or code, out = out, err = err }
end

-- Like run, but a failure ends the test. Gives the standard output.
function shell.check(command)
  local result = shell.run(command)
  if result.status ~= 0 then
    local line = table.concat(command, " ")
    error(("%s\nexited with %d:\n%s%s"):format(line, result.status, result.out, result.err), 2)
  end
  return result.out
end

function shell.write(path, text)
  shell.check { "mkdir", "-p", path:match("^(.*)/") }
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
end

-- The space in the name keeps every test honest about quoting.
function shell.scratch()
  return (shell.check { "mktemp", "-d", "-t", "tenon test.XXXXXX" }:gsub("\n$", ""))
end

function shell.remove(path)
  shell.check { "rm", "-rf", path }
end

return shell
