local command = require "tools.command"
local shell = require "support.shell"

local flawed = os.getenv "FLAWED_NET"

describe("tenon inspect", function()
  local scratch
  setup(function()
    scratch = shell.scratch()
  end)
  teardown(function()
    shell.remove(scratch)
  end)

  local function compile(name, source, ...)
    shell.write(scratch .. "/source.c", source)
    shell.check { "cc", "-fPIC", "source.c", "-o", name, cwd = scratch, ... }
    return scratch .. "/" .. name
  end

  it("fails if its report cannot be written", function()
    local script = '"$0" inspect "$1" >/dev/full'
    local result = shell.run { "sh", "-c", script, os.getenv "TENON", os.getenv "TCP_NET" }
    assert.same({ 1, "tenon: cannot write the report\n" }, { result.status, result.err })
  end)

  it("shows each table as it is after init", function()
    local report, status = command.report { "inspect", flawed }
    local tables = report.families[1].tables
    assert.same({ 0, 1, "nccl_net" }, { status, #report.families, report.families[1].family })
    assert.same({ 4, 12 }, command.versions(tables))
    assert.same({ "ncclNetPlugin_v4", "first", {} }, {
      tables[1].symbol,
      tables[1].name,
      tables[1].empty_slots,
    })
    assert.same(
      { "regMrDmaBuf", "getDeviceMr", "irecvConsumed", "makeVDevice", "setNetAttr" },
      tables[2].empty_slots
    )
    assert.same(
      { { name = "unix", guid = "0x0", ptrSupport = 1, speed = 4, port = 0, maxComms = 100 } },
      tables[1].devices
    )
    assert.same(
      { 1 << 30, { 0 } },
      { tables[2].devices[1].maxP2pBytes, tables[2].devices[1].vProps }
    )
  end)

  it("says which releases of NCCL load it", function()
    assert.same({
      { from = "2.4.2", to = "2.7.8" },
      { from = "2.8.3", to = "2.18.6", loads = 4 },
      { after = "2.18.6", before = "2.30.3" },
      { from = "2.30.3", loads = 12 },
    }, command.report({ "inspect", flawed }).families[1].releases)
    local text = command.tenon({ "inspect", flawed }).out
    assert.matches("NCCL after 2.18.6 until 2.30.3 +passes it over\n", text)
    assert.matches("NCCL 2.30.3 and later +loads v12\n", text)
  end)

  it("finds no release that passes over the TCP plugin", function()
    local loaded = {}
    for _, found in ipairs(command.report({ "inspect", os.getenv "TCP_NET" }).families) do
      for _, releases in ipairs(found.family == "nccl_net" and found.releases or {}) do
        loaded[#loaded + 1] = releases.loads or "nothing"
      end
    end
    assert.same({ 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }, loaded)
  end)

  it("keeps a plugin's strings from reaching the terminal or breaking the JSON", function()
    local report = command.report { "inspect", flawed, env = { FLAW = "odd-name" } }
    assert.equal('?[2J?"', report.families[1].tables[2].devices[1].name)
  end)

  it("reports what happens in init", function()
    local function newest(flaw)
      local report, status = command.report { "inspect", flawed, env = { FLAW = flaw } }
      return report.families[1].tables[2], status
    end
    local crashed, status = newest "crashes-in-init"
    assert.same(
      { "init(commId 1) crashed (Segmentation fault)", "not started", 1 },
      { crashed.fault, crashed.name, status }
    )
    assert.equal("init returned ncclSystemError", newest("init-fails").note)
    assert.same({ "finalize" }, newest("no-finalize").empty_required)
    assert.same({}, newest("no-devices").devices)
  end)

  it("gives the plugin's own reason for having no device", function()
    local env = { NCCL_SOCKET_IFNAME = "absent9" }
    local text = command.tenon({ "inspect", os.getenv "TCP_NET", env = env }).out
    assert.matches("no devices\n[^\n]*absent9", text)
  end)

  it("reads NCCL's settings file as NCCL does", function()
    local file = scratch .. "/.nccl.conf"
    shell.write(file, "# A=1\n\nNCCL_SOCKET_IFNAME=absent9\r\nB = 2\nFLAW=no-devices\nFLAW=x")
    local function inspect(env)
      return (command.report { "inspect", flawed, env = env })
    end
    local report = inspect { HOME = scratch, NCCL_SOCKET_IFNAME = "lo" }
    assert.same({}, report.families[1].tables[2].devices)
    local settings = report.settings
    assert.same({ name = "FLAW", value = "no-devices", file = file, line = 5 }, settings[3])
    assert.same(
      { "absent9", "the variable is already set" },
      { settings[1].value, settings[1].ignored }
    )
    assert.matches("spaces", settings[2].ignored)
    assert.matches("already set", settings[4].ignored)
    assert.same({}, inspect({ NCCL_CONF_FILE = file }).families[1].tables[2].devices)
    report = inspect { HOME = scratch, NCCL_CONF_FILE = "/dev/null" }
    assert.equal(1, #report.families[1].tables[2].devices)
  end)

  it("lists the tables that it has no spec for", function()
    local source = "void *ncclNetPlugin_v6[1], *ncclNetPlugin_v99[1], *other; void f_v2(void) {}"
    local path = compile("newer.so", source, "-shared")
    assert.same({ "ncclNetPlugin_v99" }, command.report({ "inspect", path }).unknown_tables)
    assert.matches("in no spec here.*ncclNetPlugin_v99", command.tenon({ "inspect", path }).out)

    local wrapped = scratch .. "/only-v4.so"
    local both = compile("both.so", "void *ncclNetPlugin_v4[16], *ncclNetPlugin_v6[17];", "-shared")
    assert.equal(0, command.tenon({ "wrap", both, "--abi", "4", "-o", wrapped }).status)
    assert.same({}, command.report({ "inspect", wrapped }).unknown_tables)
  end)

  it("does not read past a table that is too small", function()
    local small = compile("small.so", "void *ncclNetPlugin_v6[16];", "-shared")
    local report = command.report { "inspect", small }
    assert.equal("the table has 128 bytes, and hosts read 136", report.families[1].tables[1].fault)
    assert.matches(
      "^v6 table%-size",
      command.findings(command.report { "check", small }, "fail")[1]
    )
  end)

  it("finds a bare name here, and on the library path", function()
    local folder, name = flawed:match "^(.*)/(.*)$"
    assert.equal("./" .. name, command.report({ "inspect", name, cwd = folder }).plugin)
    local env = { LD_LIBRARY_PATH = "/nowhere:" .. folder }
    assert.equal(flawed, command.report({ "inspect", name, cwd = scratch, env = env }).plugin)
  end)

  describe("says why a plugin does not load:", function()
    local function refused(path, cause, words, ...)
      local report, status = command.report { "inspect", path, ... }
      assert.same({ cause, 1 }, { report.error.cause, status })
      assert.matches(words, report.error.message, 1, true)
    end

    local function edited(edit)
      shell.write(scratch .. "/edited.so", edit(shell.read(flawed)))
      return scratch .. "/edited.so"
    end

    it("a missing dependency", function()
      compile("libgone.so", "int gone;", "-shared")
      local source = "extern int gone; int *ncclNetPlugin_v6 = &gone;"
      local path = compile("needy.so", source, "-shared", "-L.", "-lgone")
      os.remove(scratch .. "/libgone.so")
      refused(path, "missing-dependency", "it needs libgone.so")
    end)

    it("a damaged dependency", function()
      local dependency = compile("libhurt.so", "int hurt[9999] = {1};", "-shared")
      local source = "extern int hurt; int *ncclNetPlugin_v6 = &hurt;"
      local path = compile("user.so", source, "-shared", "-L.", "-lhurt", "-Wl,-rpath," .. scratch)
      local bytes = shell.read(dependency)
      for _, damaged in ipairs { "", ("text"):rep(99), bytes:sub(1, 100), bytes:sub(1, 3000) } do
        shell.write(dependency, damaged)
        refused(path, "damaged-dependency", "libhurt.so")
      end
    end)

    it("a missing symbol", function()
      local path =
        compile("loose.so", "int absent(void); int f(void) { return absent(); }", "-shared")
      refused(path, "missing-symbol", "the symbol absent,")
    end)

    it("another architecture", function()
      local path = edited(function(bytes)
        return bytes:sub(1, 18) .. string.pack("<I2", 21) .. bytes:sub(21)
      end)
      refused(path, "wrong-architecture", "built for POWER")
    end)

    it("not a library", function()
      refused(scratch, "not-a-library", "a folder")
      refused(compile("a.o", "int a;", "-c"), "not-a-library", "an object file")
      refused(scratch .. "/source.c", "not-a-library", "not in ELF format")
      refused(compile("program", "int main(void) {}"), "not-a-library", "a program")
      local path = edited(function(bytes)
        return bytes:sub(1, 3000)
      end)
      refused(path, "not-a-library", "cut short")
    end)

    it("no known table", function()
      local function library(source, ...)
        return compile("other.so", source, "-shared", ...)
      end
      refused(library "int other;", "no-table", "no known table")
      refused(library "int ncclNetPlugin_v99;", "no-table", "ncclNetPlugin_v99 is a version")
      refused(library("int ncclNetPlugin_v8;", "-fvisibility=hidden"), "no-table", "not exported")
      refused(library "int _ZL16ncclNetPlugin_v8;", "no-table", "C++ linkage")
    end)

    it("a crash, an exit or a hang", function()
      for flaw, expected in pairs {
        ["crashes-on-load"] = { "crash", "crashed (Segmentation fault)", 60 },
        ["exits-on-load"] = { "crash", "ended the process with status 0", 60 },
        ["hangs-on-load"] = { "hang", "0.5 s", 0.5 },
      } do
        local line = { "inspect", flawed, "--timeout=" .. expected[3], env = { FLAW = flaw } }
        local report, status = command.report(line)
        assert.same({ expected[1], 1 }, { report.error.cause, status })
        assert.matches(expected[2], report.error.message, 1, true)
      end
    end)
  end)
end)
