local Workshop = require("spec_tools.workshop")
local holds, lacks = Workshop.holds, Workshop.lacks

local CACHE_V1 = [[
#include <stddef.h>
#include <stdint.h>
#define CACHE_KEY (4 * KEY_WORDS)
typedef enum { CACHE_OK, CACHE_UNSUPPORTED = 5, CACHE_TOO_BIG } cache_result_t;
typedef struct {
    char key[CACHE_KEY];
    union { uint32_t small; double exact; };
    unsigned hot : 1, age : 7;
} cache_entry_v1_t;
typedef struct {
    const char *name;
    /* Keeps "a copy" ]] .. "]]" .. [[ of it. */
    cache_result_t (*put)(const cache_entry_v1_t *entry, int size);
    cache_result_t (*each)(void (*visit)(const char *format, ...), volatile int *stop);
    void (*flush)(void);
} cache_v1_t;
extern cache_v1_t cachePlugin_v1;
]]

local CACHE_V2 = CACHE_V1:gsub("_v1", "_v2")
  :gsub("int size%)", "size_t size, int ttl)")
  :gsub("    void %(%*flush%)%(void%);", "    cache_result_t (*trim)(int level);")

describe("tenon-gen import", function()
  local shop
  before_each(function()
    shop = Workshop.new()
    shop:write("include/v1.h", CACHE_V1)
    shop:write("include/v2.h", CACHE_V2)
  end)
  after_each(function()
    shop:remove()
  end)

  local function import(header, type, ...)
    return shop:gen("import", header, "--table", type, "-D", "KEY_WORDS=3", ...)
  end

  local function settle(folder)
    shop:settle(folder .. "/family.lua")
  end

  -- With OWN_TYPES the compiler holds the header's own structs to the layouts of the spec.
  local function assert_same_layout(family, version, header, type, ...)
    shop:must("generate", family, "-o", "out")
    local plugin = '#include %s\n#define TENON_%s_OWN_TYPES\n#include "%s.h"\n'
      .. "static %s table;\nTENON_PLUGIN(%s, %d, table);\n"
    shop:write("own.c", plugin:format(header, family, family, type, family, version))
    shop:check { "cc", "-Wall", "-Werror", "-fsyntax-only", "-Iout", "own.c", ... }
  end

  it("drafts a family that is complete when the header shows everything", function()
    assert.equal(0, import("include/v1.h", "cache_v1_t", "-o", "cache").status)
    local family = shop:read("cache/family.lua")
    holds(family, 'symbol = "cachePlugin_v{N}"')
    holds(family, 'unsupported = "CACHE_UNSUPPORTED"')
    holds(family, 'out_of_range = "CACHE_TOO_BIG"')
    assert_same_layout("cache", 1, '"include/v1.h"', "cache_v1_t", "-DKEY_WORDS=3")
    holds(shop:read("out/cache.h"), 'Keeps "a copy" ]] of it.')
  end)

  it("takes its sizes from -D, as the comparison of layouts notices", function()
    import("include/v1.h", "cache_v1_t", "-o", "cache")
    local same, problem =
      pcall(assert_same_layout, "cache", 1, '"include/v1.h"', "cache_v1_t", "-DKEY_WORDS=5")
    assert.is_false(same)
    holds(problem, "has another")
  end)

  it("finds included headers through -I", function()
    shop:write("top.h", "#include <v1.h>\n")
    holds(import("top.h", "cache_v1_t").err, "v1.h: No such file")
    holds(import("top.h", "cache_v1_t", "-I", "include").out, 'slot "void flush(void)"')
  end)

  it("gives the same draft with CRLF and a byte-order mark", function()
    local clean = import("include/v1.h", "cache_v1_t").out
    shop:write("include/v1.h", "\u{feff}" .. CACHE_V1:gsub("\n", "\r\n"))
    assert.equal(clean, import("include/v1.h", "cache_v1_t").out)
  end)

  it(
    "writes only the difference with --after, and check fails until each choice is made",
    function()
      import("include/v1.h", "cache_v1_t", "-o", "cache")
      assert.equal(
        0,
        import("include/v2.h", "cache_v2_t", "--after", "cache", "-o", "cache").status
      )
      local draft = shop:read("cache/v2.lua")
      lacks(draft, "each(")
      lacks(draft, "struct ")
      assert.equal(3, select(2, draft:gsub("TODO", "")))

      local choices = {
        { 'int ttl%)"', '%0 { default = { ttl = "0" } }' },
        { 'int level%)"', '%0 { missing = "null" }' },
        { 'remove "flush"', '%0 { missing = "succeed" }' },
      }
      for _, choice in ipairs(choices) do
        assert.equal(1, shop:gen("check", "cache").status)
        draft = draft:gsub(choice[1], choice[2])
        shop:write("cache/v2.lua", draft)
      end
      assert_same_layout("cache", 2, '"include/v2.h"', "cache_v2_t", "-DKEY_WORDS=3")
    end
  )

  for _, case in ipairs {
    { "sqlite3.h", "sqlite3_io_methods" },
    { "sqlite3.h", "sqlite3_vfs" },
    { "sqlite3.h", "sqlite3_module" },
    { "sqlite3ext.h", "sqlite3_api_routines" },
    { "glob.h", "glob_t" },
    { "infiniband/verbs.h", "struct ibv_context_ops" },
  } do
    local header, type = table.unpack(case)
    it("reproduces the layout of " .. type, function()
      shop:must("import", "/usr/include/" .. header, "--table", type, "-o", "packaged")
      holds(shop:gen("check", "packaged").err, "how a host finds the table")
      settle("packaged")
      assert_same_layout("packaged", 1, "<" .. header .. ">", type)
      -- stylua: ignore
      shop:check {
        "cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-Iout",
        "out/packaged_stub.c", "out/packaged_shims.c",
      }
    end)
  end

  it("continues FUSE 2 with FUSE 3, where a field becomes a bit-field", function()
    local flags = { "-D_FILE_OFFSET_BITS=64", "--table", "fuse_operations", "-o", "fuse" }
    shop:must("import", "/usr/include/fuse/fuse.h", "-DFUSE_USE_VERSION=26", table.unpack(flags))
    settle("fuse")
    shop:must(
      "import",
      "/usr/include/fuse3/fuse.h",
      "-DFUSE_USE_VERSION=31",
      "--after",
      "fuse",
      table.unpack(flags)
    )
    local draft = shop:read("fuse/v2.lua")
    holds(draft, 'field "unsigned int writepage : 1"')
    holds(draft, 'remove "getdir"')
    holds(shop:gen("check", "fuse").err, "the table gains lseek")
  end)

  it("continues PKCS#11 2.40 with 3.0, whose table still hands out the older one", function()
    local header = { "import", "/usr/include/nss/pkcs11.h", "-I/usr/include/nspr", "-o", "p11" }
    local function draft(...)
      shop:must(
        table.unpack(
          table.move({ ... }, 1, select("#", ...), #header + 1, { table.unpack(header) })
        )
      )
    end
    draft("--table", "CK_FUNCTION_LIST")
    settle("p11")
    shop:must("freeze", "p11")
    draft("--table", "CK_FUNCTION_LIST_3_0", "--after", "p11")
    local text = shop:read("p11/v2.lua")
    holds(text, "C_GetFunctionList(CK_FUNCTION_LIST_v1 **ppFunctionList)")
    lacks(text, "C_Login(")
    local explained, new_slots =
      text:gsub('(what it was\nslot .-%)[]"]+)', '%1 { missing = "null" }')
    assert.equal(24, new_slots)
    shop:write("p11/v2.lua", explained)
    assert_same_layout("p11", 2, "<nss/pkcs11.h>", "CK_FUNCTION_LIST_3_0", "-I/usr/include/nspr")
  end)

  it("reads a C++ header", function()
    shop:write(
      "net.h",
      [[
#include <cstdint>
#include <mutex>
namespace detail { struct hidden { int x; }; }
template <typename T> struct Box { T value; };
template <typename T> static T twice(T x) noexcept { return x + x; }
constexpr int LANES = 3;
enum class Speed : int { Slow, Fast = 7 };
enum Kind : std::uint8_t { COPPER, FIBRE };
using Handle = void *;
struct Comm;
struct Props { std::uint32_t lanes[LANES]; bool up; Kind kind; alignas(16) Speed speed; };
class Logger { public: virtual void say() {} };
extern "C" {
struct net_v1 {
    int (*props)(Comm *comm, Props *props, Handle handle) noexcept;
    void (*log_to)(Logger *logger);
};
extern net_v1 netPlugin_v1;
}
]]
    )
    shop:must("import", "net.h", "--table", "net_v1", "-o", "net")
    local draft = shop:read("net/v1.lua")
    holds(shop:read("net/family.lua"), 'symbol = "netPlugin_v{N}"')
    holds(draft, "int props(struct Comm *comm, struct Props *props, Handle handle)")
    holds(draft, "uint32_t lanes[3]")
    holds(draft, "uint8_t kind")
    holds(draft, "Speed_Fast = 7")
    holds(shop:gen("check", "net").err, "to do: struct Logger is left opaque")
    settle("net")
    shop:settle("net/v1.lua")
    shop:must("generate", "net", "-o", "out")
    shop:check { "cc", "-Wall", "-Werror", "-fsyntax-only", "-Iout", "out/net_shims.c" }
  end)

  it("keeps the sizes of array parameters, and notices that one changes", function()
    local header = "enum { WORDS = %d };\ntypedef struct { int (*f)(int key[static 2 * %s], int n,"
      .. " long each[n], char text[]); } keys_v%d_t;\n"
    shop:write("v1.h", header:format(2, "WORDS", 1))
    shop:write("same.h", header:format(2, "2", 2))
    shop:write("longer.h", header:format(2, "4", 2))
    shop:must("import", "v1.h", "--table", "keys_v1_t", "-o", "keys")
    settle("keys")
    holds(shop:read("keys/v1.lua"), "int f(int key[4], int n, long each[n], char text[])")
    assert_same_layout("keys", 1, '"v1.h"', "keys_v1_t")

    lacks(import("same.h", "keys_v2_t", "--after", "keys").out, "int f(")
    shop:write("keys/v2.lua", import("longer.h", "keys_v2_t", "--after", "keys").out)
    holds(shop:gen("check", "keys").err, "changes the length of 'key' from 4 to 8")
  end)

  it("keeps a size that a parameter's member gives", function()
    shop:write(
      "v1.h",
      "typedef struct { int n; } query_t;\n"
        .. "typedef struct { int (*f)(const query_t *q, long keys[q->n]); } keys_v1_t;\n"
    )
    shop:must("import", "v1.h", "--table", "keys_v1_t", "-o", "keys")
    settle("keys")
    holds(shop:read("keys/v1.lua"), "long keys[q->n]")
    assert_same_layout("keys", 1, '"v1.h"', "keys_v1_t")
  end)

  it("says what is wrong, and writes nothing", function()
    shop:write("broken.h", "int fine;\nunknown_t x;\n")
    for _, case in ipairs {
      { "include/v1.h", "cache_v1", "no struct 'cache_v1'" },
      { "include/v1.h", "cache_result_t", "is no struct" },
      { "broken.h", "t", "broken.h:2" },
      { "absent.h", "t", "absent.h" },
    } do
      local result = import(case[1], case[2], "-o", "cache")
      assert.equal(1, result.status)
      holds(result.err, case[3])
      lacks(shop:check { "ls" }, "cache")
    end
  end)

  it("never replaces a file", function()
    shop:write("cache/v1.lua", "-- mine")
    assert.not_equal(0, import("include/v1.h", "cache_v1_t", "-o", "cache").status)
    assert.equal("v1.lua\n", shop:check { "ls", "cache" })
    assert.equal("-- mine", shop:read("cache/v1.lua"))
  end)
end)
