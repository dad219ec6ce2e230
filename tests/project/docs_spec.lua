-- Follows each page of the manual. For one page: meson test docs --test-args=--filter=tracing
local excerpt = require "project.excerpt"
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
  local count = 0
  local function follow(...)
    count = count + 1
    return page.follow(table.concat({ ... }, "\n"), scratch .. "/" .. count)
  end

  it("writes files and runs commands in order, in one shell", function()
    assert.is_nil(
      follow(
        "```sh\nmkdir a && cd a && word=kept\n```",
        "```c file=b/it's.c\n$word 'as is'\n```",
        "```text\nfalse\n```",
        "1. In a list:\n   ```sh\n   cat ../a/b/*.c && echo $word >&2\n   ```",
        "```text\n$word 'as is'\nkept\n```"
      )
    )
  end)

  it("stops at a command that fails, and says where", function()
    local fault = follow("Text.", "```sh\nfalse | cat\necho on\n```", "```sh\necho on\n```")
    assert.equal("the block at line 2 failed:\nfailed at: cat\n", fault)
  end)

  it("compares output with what the last commands printed", function()
    local commands = "```sh\necho one\n```\n```sh\necho two\n```\n"
    assert.matches("line 8 shows\none\n.*printed\ntwo", follow(commands, "```text\none\n```"))
    assert.matches("line 9 shows", follow(commands, "It prints:", "```output\none\n```"))
    assert.is_nil(follow(commands, "Something else:", "```text\none\n```"))
    assert.is_nil(follow(commands, "```text varies: one\none\n```"))
  end)

  it("compares a quotation with its file", function()
    assert.is_nil(follow "```text from=LICENSE\nApache License\n```")
    assert.matches("MIT License\nbut LICENSE", follow "```text from=LICENSE\nMIT License\n```")
  end)
end)

describe("an excerpt", function()
  local printed =
    "first\nrank 2 (vm:77)   took 950 ms\n\nat 0x7f0012345678, flags 0x1\nlast (50%)\n"
  local function missing(shown, varying)
    return excerpt.missing(shown .. "\n", printed, varying)
  end

  it("may leave out lines, and have other times, addresses and words that vary", function()
    assert.is_nil(missing "rank 2 (vm:77) took 3.04 s\n\nat 0x55aabbccdd00, flags 0x1")
    assert.is_nil(missing "first\n...\nat ...\nlast (50%)\n...")
    assert.is_nil(missing("rank 2 (node1:1084) took 1 ns", "node1 1084"))
  end)

  it("is otherwise exact", function()
    assert.equal("rank 3 ...", missing "first\nrank 3 ...")
    assert.equal("at ...", missing "first\nat ...")
    assert.equal("first", missing "last (50%)\n...\nfirst")
    assert.truthy(missing "at 0x7f0012345678, flags 0x2")
    assert.truthy(missing "firs")
    assert.truthy(missing "last (50%)\nmore")
  end)
end)

-- Installs the build under test below `root`, which saves compiling another. Pages that trace ask
-- for -Dtracing=true, so the tests' traced builds of the TCP plugins replace the plain ones.
local function install(root)
  local script = [[
    option() { meson introspect --buildoptions | jq -r ".[] | select(.name == \"$1\").value"; }
    prefix=$1$(option prefix)
    libdir=$prefix/$(option libdir)
    meson introspect --targets | jq -r '.[] | select(.installed).filename[0]' |
      xargs -d '\n' realpath -m --relative-to=. | xargs -d '\n' ninja >&2
    meson install --no-rebuild --quiet --destdir "$1" >&2
    sed -i "s|^prefix=.*|prefix=$prefix|" "$libdir"/pkgconfig/*.pc
    cp "$TRACED_NCCL_NET" "$libdir/libnccl-net-tenon-tcp.so"
    cp "$TRACED_REALM" "$libdir/librealm-gex-tenon-tcp.so"
    printf '%s\n' "$prefix" "$libdir"]]
  local command = { "bash", "-euo", "pipefail", "-c", script, "install", root, cwd = project.build }
  return table.unpack(project.lines(shell.check(command)))
end

describe("the manual", function()
  local env
  lazy_setup(function()
    local prefix = os.getenv "TENON_PREFIX" -- an installation to try in place of this build
    env = prefix and project.environment(prefix) or project.environment(install(scratch .. "/root"))
    env.TENON_GIT_URL = project.repository(scratch .. "/tenon")
    env.OMPI_ALLOW_RUN_AS_ROOT, env.OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1", "1"
  end)

  local find = { "find", "README.md", "docs", "-name", "*.md", cwd = project.source }
  local names = project.lines(shell.check(find))
  table.sort(names)
  for _, name in ipairs(names) do
    it(name .. " works as written", function()
      local markdown = shell.read(project.source .. "/" .. name)
      local fault = page.follow(markdown, scratch .. "/" .. name:gsub("%W", "_"), env)
      assert(not fault, ("%s: %s"):format(name, fault))
    end)
  end

  it("docs/adopting.md took tenon-gen from the subproject, not from PATH", function()
    local rules = shell.read(scratch .. "/docs_adopting_md/with-meson/build.ninja")
    assert.matches("subprojects/tenon/generator/tenon-gen", rules, 1, true)
  end)
end)
