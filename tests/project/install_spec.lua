-- A release archive, built with every optional feature off, and then used from its prefix alone.
local project = require "project.project"
local shell = require "support.shell"

describe("an installation", function()
  local scratch, prefix, summary, differences, version, env

  local function run(command)
    command.cwd, command.env = scratch, env
    return shell.check(command)
  end

  -- pkg-config escapes the space in the prefix for a shell to read, as make's does.
  local function compile(arguments, package)
    local flags = run { "pkg-config", "--cflags", package }:gsub("\n", "")
    run { "sh", "-c", ("cc -std=c11 -Wall -Wextra -Werror %s %s"):format(flags, arguments) }
  end

  local function variable(name, package)
    local value = run { "pkg-config", "--variable=" .. name, package or "tenon" }
    return (value:gsub("\n", ""):gsub("\\ ", " "))
  end

  lazy_setup(function()
    scratch = shell.scratch()
    prefix = scratch .. "/my prefix"
    env = project.environment(prefix)
    local work = scratch .. "/work"
    local url = project.repository(work .. "/checkout")
    project.configure(work .. "/checkout", work .. "/dist", "-Dauto_features=disabled")
    shell.check { "meson", "dist", "-C", work .. "/dist", "--no-tests", "--formats=gztar" }
    shell.check { "sh", "-c", "tar -xf dist/meson-dist/tenon-*.tar.gz", cwd = work }
    version = shell.check({ "ls", work }):match "tenon%-([%d.]+)"

    local source, build = work .. "/tenon-" .. version, work .. "/build"
    local features = { "-Dauto_features=disabled", "-Dcommand=enabled", "-Dman=enabled" }
    summary = project.configure(source, build, "--prefix=" .. prefix, table.unpack(features))
    shell.check { "meson", "install", "-C", build }
    shell.check { "git", "clone", "-q", url, work .. "/clone" }
    differences = shell.run { "diff", "-r", "--exclude=.git", work .. "/clone", source }
    shell.remove(work)
  end)

  lazy_teardown(function()
    shell.remove(scratch)
  end)

  it("would be the same from a git URL", function()
    assert.same({ status = 0, out = "", err = "" }, differences)
  end)

  it("was configured with a summary of what is off", function()
    for _, feature in ipairs { "CUDA", "HIP", "verbs", "PMIx", "tracing" } do
      assert.matches(feature .. " *: NO", summary)
    end
    assert.matches("tenon command *: YES", summary)
  end)

  it("moves data at every version", function()
    local output = run { "tenon-demo", "libnccl-net-tenon-tcp.so" }
    assert.same(project.net_versions(), project.verified(output))
  end)

  it("has the plugin under the name that RCCL opens", function()
    local output = run { "tenon", "inspect", "librccl-net-tenon-tcp.so" }
    local line = "RCCL opens it as librccl-net-tenon-tcp.so, with NCCL_NET_PLUGIN=tenon-tcp\n"
    assert.matches(line, output, 1, true)
  end)

  it("wraps a plugin, which then leaves a trace", function()
    run { "tenon", "wrap", prefix .. "/lib/libnccl-net-tenon-tcp.so", "-o", "wrapped.so" }
    run { "env", "TENON_TRACE=trace", "tenon-demo", "./wrapped.so", "6" }
    assert.matches("isend", run { "tenon", "trace", "summary", "trace" })
  end)

  it("finds its modules, and builds one from a spec, after it has been moved", function()
    local moved = scratch .. "/moved"
    shell.check { "cp", "-a", prefix, moved }
    shell.check { "cp", "-r", moved .. "/share/tenon/spec/yaksa_gpudriver", scratch .. "/copy" }
    assert(os.rename(prefix, prefix .. " is away"))
    local function check(...)
      local plugin, cache = moved .. "/lib/libyaksa-tenon-host.so", { XDG_CACHE_HOME = scratch }
      return shell.run { env = cache, moved .. "/bin/tenon", "check", plugin, "--rule=events", ... }
    end
    local results = { check(), check("--spec", scratch .. "/copy") }
    assert(os.rename(prefix .. " is away", prefix))
    for _, result in ipairs(results) do
      assert.matches("yaksa_gpudriver v2: pass", result.out .. result.err)
    end
  end)

  it("gives one version everywhere", function()
    for _, program in ipairs { "tenon", "tenon-gen", "tenon-demo" } do
      assert.equal(("%s %s\n"):format(program, version), run { program, "--version" })
    end
    for _, package in ipairs { "tenon", "tenon-nccl" } do
      assert.equal(version .. "\n", run { "pkg-config", "--modversion", package })
    end
  end)

  it("regenerates its own sources from its own specs, through a link to tenon-gen", function()
    run { "ln", "-s", variable "tenon_gen", "link" }
    local families = project.lines(run { "ls", variable "specdir" })
    assert.same(project.lines(run { "ls", project.source .. "/spec" }), families)
    for _, family in ipairs(families) do
      run { "./link", "generate", variable "specdir" .. "/" .. family, "-o", "out" }
      run { "cmp", ("out/%s.h"):format(family), ("%s/include/tenon/%s.h"):format(prefix, family) }
      for _, name in ipairs { family .. "_shims.c", family .. "_layers.c" } do
        run { "cmp", "out/" .. name, ("%s/%s/%s"):format(variable "generateddir", family, name) }
      end
      shell.write(scratch .. "/include.c", ('#include "%s.h"\n'):format(family))
      compile("-fsyntax-only include.c", "tenon")
    end
  end)

  it("compiles a plugin that was written by hand against <nccl/net.h>", function()
    local plugin = shell.quote(project.source .. "/tests/project/hand_written_plugin.c")
    compile("-shared -fPIC -o hand.so " .. plugin, "tenon-nccl")
    for number = 2, 6 do
      local result = shell.run { "tenon-demo", "./hand.so", number, cwd = scratch, env = env }
      assert.matches("started by hand", result.err)
      assert.matches("has no devices", result.err)
    end
  end)

  it("hides a vendor's copy of NCCL's headers only when tenon-nccl is asked for", function()
    shell.write(scratch .. "/vendor/nccl/err.h", "#define VENDOR_ERR\n")
    shell.write(scratch .. "/vendor/nccl/net.h", "#define VENDOR_NET\n")
    local source = "#include <nccl/err.h>\n#include <nccl/net.h>\n#include <err.h>\n"
      .. "#if defined(VENDOR_ERR) + defined(VENDOR_NET) != EXPECTED\n#error\n#endif\n"
    shell.write(scratch .. "/vendor.c", source .. "void (*from_libc)(const char *, ...) = warn;\n")
    compile("-fsyntax-only -isystem vendor -DEXPECTED=2 vendor.c", "tenon")
    compile("-fsyntax-only -isystem vendor -DEXPECTED=0 vendor.c", "tenon-nccl")
  end)

  it("builds a plugin from the sources that tenon-nccl.pc names", function()
    local sources = { variable("shims", "tenon-nccl") }
    sources[2] = variable "generateddir" .. "/nccl_net/nccl_net_stub.c"
    local files = shell.quote(sources[1]) .. " " .. shell.quote(sources[2])
    compile("-shared -fPIC -o stub.so " .. files, "tenon-nccl")
    assert.matches("ncclNetPlugin_v2\n", run { "nm", "-D", "--defined-only", "stub.so" })
  end)

  it("has a versioned soname on every library, and no path into the build", function()
    local names = project.lines(run { "find", prefix .. "/lib", "-maxdepth", "1", "-name", "*.so" })
    assert.is_true(#names > 6, "more than the stubs")
    for _, path in ipairs(names) do
      local dynamic = run { "objdump", "-p", path }
      local name = path:match("[^/]*$"):gsub("^librccl", "libnccl") -- RCCL's names are links
      assert.equal(name .. ".0", dynamic:match "SONAME +(%S+)")
      assert.is_nil(dynamic:match "R%u*PATH[^\n]*")
    end
  end)

  local function complete(...)
    local script = [[source "$1" && shift && COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) &&
      "$(complete -p "$1" | sed 's/.*-F \(\S*\).*/\1/')" && echo "${COMPREPLY[*]}"]]
    local file = prefix .. "/share/bash-completion/completions/" .. select(1, ...)
    return (run { "bash", "-c", script, "complete", file, ... }:gsub("\n$", ""))
  end

  it("completes commands and options in bash", function()
    assert.equal("inspect", complete("tenon", "in"))
    assert.equal("--abi", complete("tenon", "check", "x.so", "--ab"))
    assert.equal("show summary", complete("tenon", "trace", "s"))
    assert.equal("generate", complete("tenon-gen", "gen"))
    assert.equal("", complete("tenon", "check", ""))
  end)

  it("has a manual page for each program and each command of tenon", function()
    local pages = { ["tenon-gen"] = "generate", ["tenon-demo"] = "PLUGIN", tenon = "inspect" }
    for command in complete("tenon", ""):gmatch "%S+" do
      pages["tenon-" .. command] = "tenon " .. command
    end
    assert.truthy(pages["tenon-check"])
    for name, word in pairs(pages) do
      local text =
        shell.read(("%s/share/man/man1/%s.1"):format(prefix, name)):gsub("\\f?[BIR,/]", "")
      assert.matches(word, text:gsub("%s+", " "), 1, true)
    end
  end)
end)
