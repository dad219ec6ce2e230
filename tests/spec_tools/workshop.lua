-- A scratch copy of the sample specs, for a test to edit and run tenon-gen on.
local json = require("dkjson")
local shell = require("support.shell")

local Workshop = {}
Workshop.__index = Workshop

Workshop.source = assert(os.getenv("TENON_SOURCE"))

function Workshop.new()
  local folder = shell.scratch()
  shell.check { "cp", "-r", Workshop.source .. "/tests/spec_tools/specs/.", folder }
  return setmetatable({ folder = folder }, Workshop)
end

function Workshop.families()
  return shell.check({ "ls", Workshop.source .. "/spec" }):gmatch("%S+")
end

-- Installs the build here, and gives the environment of someone who uses that installation.
function Workshop:install()
  local build, root = os.getenv("TENON_BUILD"), self.folder .. "/root"
  self:check { "meson", "install", "-C", build, "--no-rebuild", "--destdir", root }
  local package = self:check({ "find", root, "-name", "tenon.pc" }):match("[^\n]+")
  local text = shell.read(package)
  local prefix = root .. text:match("prefix=([^\n]*)")
  shell.write(package, (text:gsub("prefix=[^\n]*", "prefix=" .. prefix:gsub(" ", "\\ "), 1)))
  return {
    PATH = prefix .. "/bin:" .. os.getenv("PATH"),
    PKG_CONFIG_PATH = package:match("(.*)/"),
    LD_LIBRARY_PATH = package:match("(.*)/pkgconfig/"),
  }
end

function Workshop:remove()
  shell.remove(self.folder)
end

function Workshop:read(name)
  return shell.read(self.folder .. "/" .. name)
end

function Workshop:write(name, text)
  shell.write(self.folder .. "/" .. name, text)
end

function Workshop:edit(name, old, new)
  local text = self:read(name)
  local first, last = text:find(old, 1, true)
  assert(first, ("%s does not hold %s"):format(name, old))
  self:write(name, text:sub(1, first - 1) .. new .. text:sub(last + 1))
end

function Workshop:run(command)
  command.cwd = self.folder
  return shell.run(command)
end

function Workshop:check(command)
  command.cwd = self.folder
  return shell.check(command)
end

function Workshop:gen(...)
  return self:run { os.getenv("TENON_GEN"), ... }
end

-- Like gen, but a failure ends the test. Gives the standard output.
function Workshop:must(...)
  return self:check { os.getenv("TENON_GEN"), ... }
end

-- Deletes a draft's todos, as someone who has checked each of them would.
function Workshop:settle(name)
  self:write(name, (self:read(name):gsub("\ntodo %[%[.-%]%]", ""):gsub("\ntodo [^\n]*", "")))
end

function Workshop:json(...)
  local result = self:gen(...)
  return assert(json.decode(result.out)), result.status
end

function Workshop.holds(text, part)
  assert(text:find(part, 1, true), ("expected to find\n%s\nin\n%s"):format(part, text))
end

function Workshop.lacks(text, part)
  assert(not text:find(part, 1, true), ("did not expect\n%s\nin\n%s"):format(part, text))
end

return Workshop
