-- How much of backends/device/gpu/ runs on the stand-in, by gcov's count.
local shell = require "support.shell"

local objects = os.getenv "COVERED_OBJECTS"

local function find(pattern)
  return (shell.check { "find", objects, "-name", pattern }):match "[^\n]+"
end

describe("the GPU backend", function()
  it("has at least 90% of its lines run by the tests of the device", function()
    os.remove(find "*.gcda" or "")
    shell.check { os.getenv "RULES" }
    shell.check { os.getenv "CONFORMANCE" }
    shell.check { os.getenv "CONFORMANCE", env = { STAND_IN_OLD = 1 } }
    shell.check { os.getenv "CONFORMANCE", "loads", env = { STAND_IN_DEVICES = 0 } }

    local report = shell.check { "gcov", "--no-output", find "*.gcda", env = { LC_ALL = "C" } }
    local run, all = 0, 0
    for percent, lines in report:gmatch "device/gpu/[%w.]+'\nLines executed:([%d.]+)%% of (%d+)" do
      run, all = run + tonumber(percent) / 100 * tonumber(lines), all + tonumber(lines)
    end
    print(("%.0f of %d lines ran: %.1f%%"):format(run, all, 100 * run / all))
    assert.is_true(all > 300 and run / all >= 0.9, report)
  end)
end)
