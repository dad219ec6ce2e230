-- Builds and runs small C programs against the output of a spec, in a scratch folder.
local shell = require("support.shell")
local spec = require("support.spec")

local Program = {}
Program.__index = Program

-- Generates the family "demo" from `files`, as spec.write takes them.
function Program.new(files)
  local program = setmetatable({ folder = spec.write(files) }, Program)
  local result = spec.generate(program.folder)
  assert(result.status == 0, result.err)
  return program
end

function Program:write(name, text)
  shell.write(self.folder .. "/" .. name, text .. "\n")
end

-- Compiles `source` with the shims into `output`, a library if it ends in .so.
function Program:build(output, source, ...)
  self:write(output .. ".c", '#include <stdio.h>\n#include "demo.h"\n' .. source)
  local kind = output:find("%.so$") and "-shared" or "-fsanitize=address,undefined"
  local command = { "cc", kind, "-fPIC", "-o", output, output .. ".c", "out/demo_shims.c", ... }
  spec.compile(self.folder, command)
end

-- The output of `source` as a program.
function Program:run(source, ...)
  self:build("main", source, ...)
  return shell.check { "./main", cwd = self.folder }
end

function Program:__close()
  shell.remove(self.folder)
end

return Program
