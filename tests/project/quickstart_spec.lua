-- The README's first command, in a fresh clone.
local project = require "project.project"
local shell = require "support.shell"

describe("tools/quickstart", function()
  local scratch, output

  lazy_setup(function()
    scratch = shell.scratch()
    project.repository(scratch)
    output = shell.check { "tools/quickstart", cwd = scratch }
  end)

  lazy_teardown(function()
    shell.remove(scratch)
  end)

  it("moves data at every version, and counts the sends", function()
    assert.same(project.net_versions(), project.verified(output))
    assert.matches(("\nisend +%d "):format(3 * #project.net_versions()), output)
  end)

  it("fits a screen", function()
    local lines = project.lines(output)
    assert.is_true(#lines <= 30)
    for _, line in ipairs(lines) do
      assert(utf8.len(line) <= 100, line)
    end
  end)

  it("suggests commands that work", function()
    local printed = ""
    for command in output:gmatch "\n  (build%-quickstart[^\n]*)" do
      printed = printed .. shell.check { "sh", "-c", command, cwd = scratch }
    end
    assert.matches("isend%(.*nccl_net v12: pass", printed)
  end)
end)
