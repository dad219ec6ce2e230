local command = require "tools.command"

describe("tenon check of a FlagCX net adaptor", function()
  local function check(flaw, ...)
    local report = command.report {
      env = { FLAW = flaw },
      "check",
      os.getenv "FLAWED_ADAPTOR",
      ...,
    }
    return command.findings(report, "fail", "warning", "skip")
  end

  it("tests every rule on the TCP adaptor, and finds nothing", function()
    assert.same({}, check "none")
  end)

  for flaw, rule in pairs {
    ["named-ib"] = "properties",
    ["long-handle"] = "handle-size",
    ["flush-without-request"] = "flush",
  } do
    it("catches the flaw " .. flaw, function()
      assert.matches("v1 " .. rule .. ": ", check(flaw, "--rule=" .. rule)[1], 1, true)
    end)
  end
end)
