-- tenon-gen generate on files as users save them, and when things go wrong around it.
local shell = require("support.shell")
local spec = require("support.spec")

local GEN = os.getenv("TENON_GEN")
local OUTPUTS =
  { "demo.h", "demo.md", "demo_callers.h", "demo_layers.c", "demo_shims.c", "demo_stub.c" }

local CLEAN = {
  ["family.lua"] = spec.FAMILY,
  ["v1.lua"] = [==[
slot "demo_result_t put(void *db, const char *key, unsigned int size)" {
  doc = [[Stores a value,
    in two lines.]],
}
]==],
  ["v2.lua"] = [[
slot "demo_result_t put(void *db, const char *key, size_t size)" { up = "put_small" }
]],
  ["v2.c"] = [[
static demo_result_t put_small(ladder_t *ladder, void *db, const char *key, size_t size)
{
    return size < 10 ? ladder->v1.put(db, key, (unsigned)size) : BIG;
}
]],
}

local folders = {}
local function write(files)
  table.insert(folders, spec.write(files))
  return folders[#folders]
end
teardown(function()
  for _, folder in ipairs(folders) do
    shell.remove(folder)
  end
end)

local function output(folder)
  local texts = {}
  for _, name in ipairs(OUTPUTS) do
    texts[name] = shell.read(folder .. "/out/" .. name)
  end
  return texts
end

local function generated(files)
  local folder = write(files)
  assert.same({ status = 0, out = "", err = "" }, spec.generate(folder))
  return output(folder), folder
end

local function changed(transform)
  local files = {}
  for name, text in pairs(CLEAN) do
    files[name] = transform(text, name)
  end
  return files
end

describe("gives the same output", function()
  local expected = generated(CLEAN)
  local PUT = "demo_result_t put%(void %*db, const char %*key, unsigned int size%)"

  it("every time, as exactly five files", function()
    local again, folder = generated(CLEAN)
    assert.same(expected, again)
    assert.equal(
      table.concat(OUTPUTS, "\n") .. "\n",
      shell.check { "ls", "-A", folder .. "/out", env = { LC_ALL = "C" } }
    )
  end)

  for name, ending in pairs { CRLF = "\r\n", CR = "\r" } do
    it("with " .. name .. " and a byte-order mark", function()
      assert.same(expected, (generated(changed(function(text)
        return "\xEF\xBB\xBF" .. text:gsub("\n", ending)
      end))))
    end)
  end

  for _, spelling in ipairs {
    "demo_result_t put(void* db, const char* key, unsigned size);",
    "demo_result_t (*put)(void * db, char const *key, int unsigned size)",
    "  demo_result_t\\t(* put) (void*db,\\n const char *key /* , x */, unsigned int size) ; // c",
  } do
    it("for " .. spelling, function()
      assert.same(expected, (generated(changed(function(text)
        return (text:gsub(PUT, spelling))
      end))))
    end)
  end

  it("beside editors' backups and other files", function()
    local files = changed(tostring)
    for name in
      ("v2.lua~ .v2.lua.swp #v2.lua# .#v3.lua v3.lua.bak v3.bak.lua ._v1.lua notes.txt"):gmatch(
        "%S+"
      )
    do
      files[name] = "not a spec"
    end
    for _, name in ipairs { "v2 - Copy.lua", "v3.h", "v2.txt", "v3.md", "v2.lua.save", "abi.md" } do
      files[name] = "not a spec"
    end
    assert.same(expected, (generated(files)))
  end)
end)

describe("refuses a file that would go unread:", function()
  for name, advice in pairs {
    ["v3.lua.txt"] = "rename it v3.lua",
    ["v2.lua.txt"] = "merge it into v2.lua",
    ["V3.LUA"] = "rename it v3.lua",
    ["v03.lua"] = "rename it v3.lua",
    ["v3.lua "] = "rename it v3.lua",
    ["v3.lau"] = "rename it v3.lua",
    ["v_3.txt"] = "rename it v3.lua",
    v3 = "rename it v3.lua",
    ["3.lua"] = "as in v3.lua",
    ["v1.c.txt"] = "rename it v1.c",
    ["v3.c"] = "have no v3.lua",
    ["ABI.lock"] = "rename it abi.lock",
    ["abi.lock.txt"] = "rename it abi.lock",
    ["abi-lock"] = "rename it abi.lock",
    ["abi.lck"] = "rename it abi.lock",
    ["Contract.lua.txt"] = "rename it contract.lua",
  } do
    it(name, function()
      local files = changed(tostring)
      files[name] = ""
      local result = shell.run { GEN, "check", write(files) .. "/spec" }
      assert.equal(1, result.status)
      assert.matches(name .. ":1: ", result.err, 1, true)
      assert.matches(advice, result.err, 1, true)
    end)
  end
end)

it("keeps users' text as text", function()
  local doc =
    "Ends */ #error x /* begins, trigraph ??/\n\nslash \\\n\n| cell | <b>*bold*</b> %s $X {N} é"
  local files = {
    ["family.lua"] = spec.FAMILY:gsub("table =", function()
      return ("doc = %q, host = %q, table ="):format(doc, doc)
    end),
    ["v1.lua"] = ('version { first_host = %q }\nslot "void f(void)" { doc = %q }'):format(doc, doc),
  }
  local texts, folder = generated(files)
  shell.write(
    folder .. "/main.c",
    '#include "demo.h"\n#include <stdio.h>\nint main(void) { fputs(tenon_family_demo.host, stdout); }'
  )
  spec.compile(folder, { "cc", "-std=c11", "main.c", "out/demo_stub.c", "out/demo_shims.c" })
  assert.equal(doc, shell.check { folder .. "/a.out" })
  assert.matches("%s $X {N} é", texts["demo.h"], 1, true)
  assert.matches([[\| cell \| \<b\>\*bold\*\</b\>]], texts["demo.md"], 1, true)
end)

it("points the compiler at the adapter's own line", function()
  local files = changed(tostring)
  files["v2.c"] = files["v2.c"]:gsub("BIG", "HUGE")
  local texts, folder = generated(files)
  local result = shell.run { "cc", "-fsyntax-only", "out/demo_shims.c", cwd = folder }
  assert.matches("demo/v2.c:3:", result.err, 1, true)
  local before, line = texts["demo_shims.c"]:match('^(.*)#line (%d+) "demo_shims.c"')
  assert.equal(select(2, before:gsub("\n", "")) + 2, tonumber(line))
end)

describe("leaves earlier output whole", function()
  local expected, folder = generated(CLEAN)
  local function assert_untouched()
    assert.same(expected, output(folder))
    assert.equal(#OUTPUTS, select(2, shell.check { "ls", "-A", folder .. "/out" }:gsub("\n", "")))
  end

  it("after a bad spec", function()
    shell.write(folder .. "/spec/v3.lua", '\nslot "void g(void)"')
    local result = spec.generate(folder)
    assert.equal(1, result.status)
    assert.matches("^spec/v3.lua:2: the table gains g[^\n]*\n$", result.err)
    assert_untouched()
  end)

  it("when the disk fills up after the first file", function()
    shell.write(folder .. "/spec/v3.lua", 'slot "void g(void)" { missing = "null" }')
    local blocks = (#expected["demo.h"] + 4096) // 512
    local script = ("trap '' XFSZ; ulimit -f %d; exec \"$0\" generate spec -o out"):format(blocks)
    local result = shell.run { "sh", "-c", script, GEN, cwd = folder }
    assert.equal(1, result.status)
    assert.matches("cannot write out/demo_shims.c: File too large", result.err, 1, true)
    assert_untouched()
  end)

  it("when it is interrupted", function()
    local interrupt = [[
      local open = io.open
      io.open = function(path, mode)
        if mode == "wb" and path:find("stub") then
          io.popen("kill -INT $PPID"):close()
        end
        return open(path, mode)
      end]]
    local result =
      shell.run { "lua5.4", "-e", interrupt, GEN, "generate", "spec", "-o", "out", cwd = folder }
    assert.same({ status = 1, out = "", err = "tenon-gen: interrupted\n" }, result)
    assert_untouched()
  end)
end)

it("does not touch a file that is already right", function()
  local _, folder = generated(CLEAN)
  shell.check { "touch", "-d", "2001-01-01", folder .. "/out/demo.h" }
  spec.generate(folder)
  assert.matches("^2001", shell.check { "stat", "-c", "%y", folder .. "/out/demo.h" })
end)

it("tells wrong usage from a wrong spec", function()
  assert.equal(2, shell.run { GEN }.status)
  assert.equal(2, shell.run { GEN, "generate", "spec" }.status)
  local result = shell.run { GEN, "generate", "/no/such folder", "-o", "out" }
  assert.equal(1, result.status)
  assert.matches("^/no/such folder: cannot read the spec folder: No such file", result.err)
end)

it("refuses an oversized spec within a cap on memory and time", function()
  local versions = { ["v1.lua"] = 'for i = 1, 4000 do slot("void f" .. i .. "(int a)") end' }
  for number = 2, 256 do
    versions[("v%d.lua"):format(number)] = ""
  end
  for cause, files in pairs {
    ["over the limit of 50000 members"] = versions,
    ["MiB of memory"] = { ["v1.lua"] = "local t = {} for i = 1, 1e9 do t[i] = {} end" },
  } do
    local script = 'ulimit -v 500000 -t 20; exec "$0" generate spec -o out'
    local result = shell.run { "sh", "-c", script, GEN, cwd = write(files) }
    assert.equal(1, result.status)
    assert.matches(cause, result.err, 1, true)
  end
end)
