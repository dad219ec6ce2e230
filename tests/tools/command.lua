-- Runs `tenon` for the tests of inspect, check and wrap.
local json = require "dkjson"
local shell = require "support.shell"

local command = {}

-- tenon { "check", path, env = { ... } } gives { status, out, err }.
function command.tenon(arguments)
  local line = { os.getenv "TENON", env = arguments.env, cwd = arguments.cwd }
  return shell.run(table.move(arguments, 1, #arguments, 2, line))
end

-- The same with --json. Gives the report and the exit status.
function command.report(arguments)
  table.insert(arguments, "--json")
  local result = command.tenon(arguments)
  local report, stop = json.decode(result.out)
  assert(report and stop == #result.out, "not just JSON:\n" .. result.out .. result.err)
  return report, result.status
end

-- The rules of a check that ended in one of the results given, as "v12 order: call: message".
function command.findings(report, ...)
  local wanted, lines = {}, {}
  for _, result in ipairs { ... } do
    wanted[result] = true
  end
  for _, checked in ipairs(assert(report.tables, json.encode(report))) do
    for _, rule in ipairs(checked.rules) do
      if wanted[rule.result] then
        local format = "v%d %s: %s: %s"
        lines[#lines + 1] = format:format(checked.version, rule.rule, rule.call or "", rule.message)
      end
    end
  end
  return lines
end

function command.versions(tables)
  local numbers = {}
  for i, entry in ipairs(tables) do
    numbers[i] = entry.version
  end
  return numbers
end

return command
