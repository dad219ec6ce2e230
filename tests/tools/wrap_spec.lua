local command = require "tools.command"
local shell = require "support.shell"

local flawed = os.getenv "FLAWED_NET"
local every_version = { 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }

describe("tenon wrap", function()
  local scratch, wrapped
  before_each(function()
    scratch = shell.scratch()
    wrapped = scratch .. "/wrapped.so"
  end)
  after_each(function()
    shell.remove(scratch)
  end)

  local function wrap(plugin, ...)
    local report, status = command.report { "wrap", plugin, "-o", wrapped, ... }
    assert.same({ 0 }, { status, report.error })
    return report
  end

  local function exports(path)
    local list = shell.check { "nm", "-D", "--defined-only", "--format=just-symbols", path }
    return (list:gsub("__odr_asan%S*\n", ""):gsub("\n$", ""):gsub("\n", " "))
  end

  it("offers every version, and each keeps every rule", function()
    assert.same(every_version, wrap(flawed).families[1].offered_versions)
    local report = command.report { "check", wrapped }
    assert.same({}, command.findings(report, "fail", "warning"))
    assert.same(every_version, command.versions(report.tables))
    assert.equal("pass", report.result)
  end)

  it("needs no compiler, and leaves the plugin as it was", function()
    shell.check { "cp", flawed, scratch .. "/plugin.so" }
    local line = { "wrap", "plugin.so", "-o", "wrapped.so", cwd = scratch, env = { PATH = "" } }
    assert.equal(0, command.tenon(line).status)
    assert.equal(shell.read(flawed), shell.read(scratch .. "/plugin.so"))
    assert.equal("pass", command.report({ "check", wrapped, "--rule=transfer" }).result)
  end)

  it("carries the families that the plugin has, and no others", function()
    wrap(os.getenv "TCP_RMA")
    local bytes, carried = shell.read(wrapped), {}
    for family in os.getenv("FAMILIES"):gmatch "%S+" do
      carried[#carried + 1] = bytes:find(('{"family":"%s"'):format(family), 1, true) and family
    end
    assert.same({ "nccl_gin", "nccl_rma" }, carried)
  end)

  it("takes a fault in a slot that only one of its families has", function()
    wrap(os.getenv "TCP_RMA")
    local env = { TENON_FAULT = "rmaProgress=ncclRemoteError" }
    local report = command.report { "check", wrapped, "--rule=signal", env = env }
    local failures = command.findings(report, "fail")
    assert.same({ "v14", "v15", "v16", "v17" }, {
      table
        .concat(failures)
        :match(("(v%d+) signal: rmaProgress%(%): returned ncclRemoteError"):rep(4) .. "$"),
    })
  end)

  it("serves a GIN plugin of v11 to each host that drives it from the CPU", function()
    local old = scratch .. "/v11.so"
    shell.check { os.getenv "TENON", "wrap", os.getenv "TCP_RMA", "--abi=11", "-o", old }
    wrap(old)
    local rules = { "--rule=contexts", "--rule=foreign-context" }
    for _, abi in ipairs { "--abi=12", "--abi=13" } do
      local report =
        command.report { "check", wrapped, "--family=nccl_gin", abi, table.unpack(rules) }
      assert.same({}, command.findings(report, "fail", "warning"))
      assert.equal("pass", report.result)
    end
  end)

  it("makes a library that has the layer", function()
    wrap(flawed)
    local env = { TENON_FAULT = "isend=ncclRemoteError@2" }
    local report = command.report { "check", wrapped, "--abi=4", "--rule=transfer", env = env }
    assert.same(
      { "v4 transfer: isend(size 8, mhandle NULL): returned ncclRemoteError with 0 in flight" },
      command.findings(report, "fail")
    )
    env = { TENON_TRACE = scratch .. "/trace" }
    command.report { "check", wrapped, "--abi=8", "--rule=transfer", env = env }
    assert.matches("isend", command.tenon({ "trace", "summary", scratch .. "/trace" }).out)
  end)

  it("stops the host when the layer's settings are wrong", function()
    wrap(flawed)
    local report = command.report { "inspect", wrapped, env = { TENON_FAULT = "nonsense" } }
    assert.matches("ended the process with status 2", report.error.message)
    assert.matches("TENON_FAULT", report.error.message)
  end)

  it("offers one version with --abi, and hides the plugin's others", function()
    wrap(flawed, "--abi=8")
    local report = command.report { "inspect", wrapped }
    assert.same({ 8 }, command.versions(report.families[1].tables))
    assert.same({}, report.unknown_tables)
    assert.equal(2, command.tenon({ "wrap", flawed, "-o", wrapped, "--abi=99" }).status)
    assert.equal(2, command.tenon({ "wrap", flawed, "-o", wrapped, "--plugin-abi=4" }).status)
  end)

  it("makes a well-formed library that can be stripped and wrapped again", function()
    wrap(flawed)
    assert.equal("", (exports(wrapped):gsub("ncclNetPlugin_v%d+ ?", "")))
    assert.equal("", shell.run({ "readelf", "--all", wrapped }).err)
    shell.check { "strip", wrapped, "-o", scratch .. "/inner.so" }
    wrap(scratch .. "/inner.so")
    assert.equal("pass", command.report({ "check", wrapped, "--rule=transfer" }).result)
  end)

  it("never writes over the plugin, by any name", function()
    local plugin = scratch .. "/plugin.so"
    shell.check { "cp", flawed, plugin }
    shell.check { "ln", "-s", plugin, scratch .. "/link.so" }
    wrap(plugin)
    for _, pair in ipairs { { plugin, plugin }, { plugin, "link.so" }, { wrapped, plugin } } do
      local result = command.tenon { "wrap", pair[1], "-o", pair[2], cwd = scratch }
      assert.equal(2, result.status)
      assert.matches("that is the plugin", result.err)
    end
    assert.equal(shell.read(flawed), shell.read(plugin))
    assert.equal("link.so\nplugin.so\nwrapped.so\n", shell.check { "ls", scratch })
  end)

  it("leaves the output alone when the plugin does not load", function()
    shell.write(wrapped, "before")
    local env = { FLAW = "crashes-on-load" }
    assert.equal(1, command.tenon({ "wrap", flawed, "-o", wrapped, env = env }).status)
    assert.equal("before", shell.read(wrapped))
  end)

  it("names the plugin when that has gone", function()
    shell.check { "cp", flawed, scratch .. "/plugin.so" }
    wrap(scratch .. "/plugin.so")
    os.remove(scratch .. "/plugin.so")
    local report = command.report { "inspect", wrapped }
    assert.matches("it needs " .. scratch .. "/plugin.so", report.error.message, 1, true)
  end)

  it("keeps the name of an entry point that has several", function()
    local generated, stub =
      os.getenv "TENON_SOURCE" .. "/generated/yaksa_gpudriver/", scratch .. "/stub.so"
    shell.check {
      "cc",
      "-shared",
      "-fPIC",
      "-DTENON_yaksa_gpudriver_ENTRY=yaksuri_hip_init_hook",
      "-o",
      stub,
      generated .. "yaksa_gpudriver_stub.c",
      generated .. "yaksa_gpudriver_shims.c",
    }
    wrap(stub, "--abi=1")
    assert.equal("yaksuri_hip_init_hook", exports(wrapped))
    local found = command.report({ "inspect", wrapped }).families[1].tables[1]
    assert.same({ "yaksuri_hip_init_hook", 1, {} }, { found.symbol, found.version, found.devices })
  end)

  for family in os.getenv("FAMILIES"):gmatch "%S+" do
    it("wraps the stub of " .. family .. " at each version", function()
      local stub = ("%s/generated/libtenon-stub-%s.so"):format(os.getenv "TENON_BUILD", family)
      local function outline(path, ...)
        for _, found in ipairs(command.report({ "inspect", path, ... }).families) do
          if found.family == family then
            for _, entry in ipairs(found.tables) do
              assert.is_nil(entry.fault)
            end
            return command.versions(found.tables)
          end
        end
      end
      local own = outline(stub)
      wrap(stub)
      assert.same(own, outline(wrapped))
      assert.equal(exports(stub), exports(wrapped))
    end)
  end
end)
