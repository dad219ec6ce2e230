-- A vendor ships all of NCCL's plugins in one library, each at one old version.
local command = require "tools.command"
local shell = require "support.shell"

local vendor = os.getenv "VENDOR_PLUGINS" .. "/libvendor-all.so"

local function range(first, last)
  local numbers = {}
  for number = first, last do
    numbers[#numbers + 1] = number
  end
  return numbers
end

local released = {
  nccl_net = range(2, 12),
  nccl_collnet = range(3, 12),
  nccl_gin = range(11, 15),
  nccl_rma = range(13, 17),
  nccl_tuner = range(1, 7),
  nccl_profiler = range(1, 8),
  nccl_env = range(1, 2),
}

local function versions_in(path)
  local found = {}
  for _, family in ipairs(command.report({ "inspect", path }).families) do
    found[family.family] = command.versions(family.tables)
  end
  return found
end

describe("a vendor's library", function()
  local scratch, wrapped
  setup(function()
    scratch = shell.scratch()
    wrapped = scratch .. "/wrapped.so"
    shell.check { os.getenv "TENON", "wrap", vendor, "-o", wrapped }
  end)
  teardown(function()
    shell.remove(scratch)
  end)

  it("has each of its families listed", function()
    local found = versions_in(vendor)
    for family in pairs(released) do
      assert.equal(1, #found[family], family)
    end
  end)

  it("is told the names that NCCL and RCCL would open", function()
    local function files(name)
      local path, found = scratch .. "/" .. name, {}
      shell.check { "ln", "-sf", vendor, path }
      for _, family in ipairs(command.report({ "inspect", path }).families) do
        found[family.family] = family.files[1] and family.files
      end
      return found, command.tenon({ "inspect", path }).out
    end
    local setting = "NCCL_NET_PLUGIN=acme-2"
    local nccl = { host = "NCCL", name = "libnccl-net-acme-2.so", setting = setting, found = false }
    local rccl = { host = "RCCL", name = "librccl-net-acme-2.so", setting = setting, found = false }
    assert.same({ nccl_net = { nccl, rccl } }, (files "libacme-2.so.1"))
    rccl.found = true
    local found, text = files "librccl-net-acme-2.so"
    assert.same({ nccl_net = { nccl, rccl } }, found)
    assert.matches("RCCL opens it as librccl-net-acme-2.so, with " .. setting, text, 1, true)
    assert.matches("NCCL would open it from a link named libnccl-net-acme-2.so", text, 1, true)
    assert.same(
      { nccl_env = { { host = "NCCL or RCCL", name = "libnccl-env.so", found = true } } },
      (files "libnccl-env.so")
    )
  end)

  it("has every released version of each once it is wrapped, and no other", function()
    assert.same(released, versions_in(wrapped))
  end)

  for _, family in ipairs { "nccl_collnet", "nccl_tuner", "nccl_profiler", "nccl_env" } do
    it("keeps the rules of " .. family .. " at each of those", function()
      local report = command.report { "check", wrapped, "--family", family }
      assert.same({}, command.findings(report, "fail", "warning"))
      assert.same(released[family], command.versions(report.tables))
      assert.equal("pass", report.result)
    end)
  end
end)
