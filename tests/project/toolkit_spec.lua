-- Sites and container images put scripts on PATH in place of the GPU compilers.
local project = require "project.project"
local shell = require "support.shell"

local runtime, compiler = assert(os.getenv "RUNTIME"), assert(os.getenv "COMPILER")

describe("a GPU compiler that is a script, far from its toolkit,", function()
  local scratch

  lazy_setup(function()
    scratch = shell.scratch()
  end)

  lazy_teardown(function()
    shell.remove(scratch)
  end)

  local function library_dir(build)
    local commands = shell.read(build .. "/compile_commands.json")
    local pattern = "%-DTENON_GPU_" .. runtime:upper() .. ' .-LIBRARY_DIR=\\"(.-)\\"'
    return (assert(commands:match(pattern)))
  end

  it("gives the build that toolkit's headers and libraries", function()
    local name = compiler:match "[^/]*$"
    local script, native, build = scratch .. "/bin/" .. name, scratch .. "/ini", scratch .. "/build"
    shell.write(script, ('#!/bin/sh\nexec %s "$@"\n'):format(shell.quote(compiler)))
    shell.check { "chmod", "+x", script }
    shell.write(native, ("[binaries]\n%s = '%s'\n"):format(name, script))

    local options = { "--native-file=" .. native, "-Dauto_features=disabled" }
    options[#options + 1] = ("-D%s=enabled"):format(runtime)
    local summary = project.configure(project.source, build, table.unpack(options))
    assert.matches(runtime:upper() .. " *: YES", summary)
    assert.equal(library_dir(project.build), library_dir(build))
  end)
end)
