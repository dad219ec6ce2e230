-- Follows each page of the manual. For one page: meson test docs --test-args=--filter=tracing
local page = require "project.page"
local project = require "project.project"
local shell = require "support.shell"

local scratch
setup(function()
  -- With no space in it, because pages split the output of pkg-config into words.
  scratch = shell.check({ "mktemp", "-d" }):gsub("\n$", "")
end)
teardown(function()
  shell.remove(scratch)
end)

describe("the reader", function()
  it("writes files and runs commands in order, in one shell", function()
    local markdown = table.concat({
      "```sh\nmkdir a && cd a && word=kept\n```",
      "```c file=b/it's.c\n$word 'as is'\n```",
      "```text\nfalse\n```",
      "1. In a list:\n   ```sh\n   cat ../a/b/*.c && echo $word\n   ```",
    }, "\n")
    assert.equal("$word 'as is'\nkept\n", page.run(markdown, scratch .. "/order").out)
  end)

  it("stops at a command that fails, and says where", function()
    local result = page.run("Text.\n```sh\nfalse | cat\necho on\n```\n", scratch .. "/failure")
    assert.same({ 1, "" }, { result.status, result.out })
    assert.matches("block at line 2", result.err)
  end)
end)

describe("the manual", function()
  local env
  lazy_setup(function()
    -- The build stays, so that the next run has little to compile.
    local build, prefix = project.build .. "/tests/project/tracing", scratch .. "/prefix"
    local options = { "-Dtracing=true", "-Dtests=disabled", "-Dcuda=disabled", "-Dhip=disabled" }
    project.configure(project.source, build, "--prefix=" .. prefix, table.unpack(options))
    shell.check { "meson", "install", "-C", build }
    env = project.environment(prefix)
    env.TENON_GIT_URL = project.repository(scratch .. "/tenon")
    env.OMPI_ALLOW_RUN_AS_ROOT, env.OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1", "1"
  end)

  local names = project.lines(shell.check { "find", "docs", "-name", "*.md", cwd = project.source })
  table.sort(names)
  for _, name in ipairs(names) do
    it(name .. " works as written", function()
      local markdown = shell.read(project.source .. "/" .. name)
      local result = page.run(markdown, scratch .. "/" .. name:gsub("%W", "_"), env)
      assert(result.status == 0, ("%s:\n%s%s"):format(name, result.out:sub(-2000), result.err))
    end)
  end

  it("docs/adopting.md took tenon-gen from the subproject, not from PATH", function()
    local rules = shell.read(scratch .. "/docs_adopting_md/with-meson/build.ninja")
    assert.matches("subprojects/tenon/generator/tenon-gen", rules, 1, true)
  end)
end)
