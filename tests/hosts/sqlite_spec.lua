-- The sqlite3 program on examples/sqlite_vfs: a v1 VFS that is served as v3.
local shell = require("support.shell")

local SOURCE = os.getenv("TENON_SOURCE")
local EXAMPLE = SOURCE .. "/examples/sqlite_vfs"

describe("sqlite3 with a v1 VFS", function()
  local folder

  local function sqlite(env, database, ...)
    local open = ".open " .. database
    return shell.run { "sqlite3", ":memory:", ".load ./y2k", open, cwd = folder, env = env, ... }
  end

  local function show(...)
    return shell.check { os.getenv("TENON"), "trace", "show", cwd = folder, ... }
  end

  lazy_setup(function()
    folder = shell.scratch()
    shell.check { os.getenv("TENON_GEN"), "generate", EXAMPLE .. "/spec", "-o", folder }
    local script =
      [[cc -Wall -Wextra -Werror -D_GNU_SOURCE -shared -fPIC -DTENON_LAYERS -I. -I"$1" \
      "$2/y2k.c" sqlite_vfs_shims.c sqlite_vfs_layers.c "$1"/*.c -o y2k.so]]
    shell.check { "sh", "-c", script, "sh", SOURCE .. "/runtime/layer", EXAMPLE, cwd = folder }
  end)

  lazy_teardown(function()
    shell.remove(folder)
  end)

  it("has the layout of SQLite's own header", function()
    shell.write(
      folder .. "/layout.c",
      '#include "sqlite_vfs.h"\nTENON_LAYOUT_sqlite_vfs_v3_t(sqlite3_vfs)\n'
    )
    shell.check { "cc", "-fsyntax-only", "layout.c", cwd = folder }
  end)

  it("sees v3, stores rows, and gets the time through the adapter", function()
    local stored = "create table t(a); insert into t values (datetime('now'))"
    assert.matches("iVersion += 3\n", sqlite({}, "plain.db", ".vfsinfo", stored).out)
    local read = shell.check { "sqlite3", "plain.db", "select a from t", cwd = folder }
    assert.equal("2000-01-01 00:00:00\n", read)
  end)

  it("reports an injected fault, which the trace shows", function()
    local env = { TENON_TRACE = "trace", TENON_FAULT = "xDelete=SQLITE_IOERR@2" }
    local result = sqlite(env, "faulty.db", "create table t(a)", "insert into t values (1)")
    assert.matches("disk I/O error", result.err)
    assert.matches("xOpen%(", show("trace"))
    assert.matches("^[^\n]*xDelete%(.*SQLITE_IOERR[^\n]*\n$", show("trace", "--errors"))
  end)
end)
