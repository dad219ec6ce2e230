-- Writes specs for the busted tests, and runs the generator on them.
local shell = require("support.shell")

local spec = {}

local home = os.getenv("TENON_GEN"):match("^(.*)/")
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(home, home, package.path)

spec.FAMILY = [[
family "demo" {
  table = "demo_v{N}_t",
  symbol = "demoPlugin_v{N}",
  result = { type = "demo_result_t", ok = "OK", unsupported = "NO", out_of_range = "BIG" },
}
enum "demo_result_t" { "OK", "NO", "BIG", "OTHER" }
]]

-- A scratch folder whose spec/ holds `files`, by name. family.lua is spec.FAMILY unless given.
function spec.write(files)
  local folder = shell.scratch()
  shell.write(folder .. "/spec/family.lua", spec.FAMILY)
  for name, text in pairs(files) do
    shell.write(folder .. "/spec/" .. name, text)
  end
  return folder
end

function spec.generate(folder)
  return shell.run { os.getenv("TENON_GEN"), "generate", "spec", "-o", "out", cwd = folder }
end

-- The errors in `files`, as "v1.lua:3: cause" lines. This stays in the test's process.
function spec.errors(files)
  local folder = spec.write(files)
  local _, diagnostics = require("tenon").read(folder .. "/spec")
  shell.remove(folder)
  return (diagnostics:text():gsub(folder:gsub("%p", "%%%0") .. "/spec/?", ""))
end

spec.STRICT = { "-Wall", "-Wextra", "-Werror", "-Iout" }

-- Compiles in a folder that spec.generate has filled. Any warning fails the test.
function spec.compile(folder, command)
  command.cwd = folder
  return shell.check(table.move(spec.STRICT, 1, #spec.STRICT, #command + 1, command))
end

return spec
