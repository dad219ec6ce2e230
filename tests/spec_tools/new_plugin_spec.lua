local Workshop = require("spec_tools.workshop")
local project = require("project.project")
local holds, lacks = Workshop.holds, Workshop.lacks

describe("tenon-gen new-plugin", function()
  local shop, env
  lazy_setup(function()
    shop = Workshop.new()
    env = shop:install()
  end)
  lazy_teardown(function()
    shop:remove()
  end)

  local function run(...)
    return shop:check { env = env, ... }
  end

  local function build(folder, ...)
    run("meson", "setup", folder .. "/build", folder, "-Dwerror=true", "-Doptimization=0", ...)
    run("meson", "compile", "-C", folder .. "/build")
  end

  local function exports(library)
    return project.lines(run("nm", "-D", "--defined-only", "--format=just-symbols", library))
  end

  for family in Workshop.families() do
    it("starts a plugin of " .. family .. " that builds, with tracing and without", function()
      local folder, library = "my " .. family, ("my %s/build/libmy-%s.so"):format(family, family)
      local stub = exports(("%s/libtenon-stub-%s.so"):format(env.LD_LIBRARY_PATH, family))
      run("tenon-gen", "new-plugin", family, folder)
      build(folder)
      assert.same(stub, exports(library))
      holds(run("tenon", "inspect", library), family)
      lacks(shop:read(library), "TENON_TRACE")

      build(folder, "--reconfigure", "-Dtracing=true")
      assert.same(stub, exports(library))
      holds(shop:read(library), "TENON_TRACE")
    end)
  end

  it("fills in the version asked for, and traces the calls of a host", function()
    run("tenon-gen", "new-plugin", "nccl_net", "old", "--abi", "6")
    holds(shop:read("old/plugin.c"), "TENON_EXPORT(nccl_net, 6, ")
    build("old", "-Dtracing=true")
    shop:run { "env", "TENON_TRACE=trace", "tenon", "check", "old/build/libold.so", env = env }
    holds(run("tenon", "trace", "show", "trace"), "devices")
  end)

  it("follows a spec of the user's, with its imports, wherever both are moved", function()
    run("mkdir", "-p", "before/it's")
    run("mv", "shelf", "base", "before/it's")
    run("tenon-gen", "new-plugin", "before/it's/shelf/", "before/plugins/rack/")
    run("mv", "before", "after")
    build("after/plugins/rack", "-Dtracing=true")
    shop:write("after/it's/shelf/v3.lua", 'slot "void tidy(void)" { missing = "null" }')
    run("meson", "compile", "-C", "after/plugins/rack/build")
    local expected = { "shelfPlugin_v1", "shelfPlugin_v2", "shelfPlugin_v3" }
    assert.same(expected, exports("after/plugins/rack/build/librack.so"))
  end)

  it("cuts a long name to the room that the table has", function()
    run("tenon-gen", "new-plugin", "flagcx_device", ("n"):rep(40))
    holds(shop:read(("n"):rep(40) .. "/plugin.c"), ('.name = "%s",'):format(("n"):rep(31)))
  end)

  it("writes nothing if one of its files exists", function()
    shop:write("taken/plugin.c", "mine")
    local result = shop:gen("new-plugin", "nccl_net", "taken")
    assert.equal(1, result.status)
    holds(result.err, "taken/plugin.c exists")
    assert.same({ "plugin.c\n", "mine" }, { run("ls", "taken"), shop:read("taken/plugin.c") })
  end)

  it("exits with 2 for a family or a version that does not exist", function()
    for message, result in pairs {
      ["did you mean 'nccl_net'?"] = shop:gen("new-plugin", "nccl-net", "none"),
      ["nccl_net has no version '99'"] = shop:gen("new-plugin", "nccl_net", "none", "--abi", "99"),
    } do
      assert.equal(2, result.status)
      holds(result.err, message)
    end
    lacks(run("ls"), "none")
  end)
end)
