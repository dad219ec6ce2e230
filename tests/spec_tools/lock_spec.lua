local Workshop = require("spec_tools.workshop")
local holds = Workshop.holds

local FAMILY, V1, V2, LOCK = "shelf/family.lua", "shelf/v1.lua", "shelf/v2.lua", "shelf/abi.lock"
local BASE = "base/family.lua"

describe("abi.lock", function()
  local shop
  before_each(function()
    shop = Workshop.new()
  end)
  after_each(function()
    shop:remove()
  end)

  local function refused(folder, ...)
    local result = shop:gen("check", folder)
    assert.equal(1, result.status, result.out)
    for _, part in ipairs { ... } do
      holds(result.err, part)
    end
    return result.err
  end

  it("opens the sample of format 1", function()
    assert.equal("shelf: ok; v1, v2 frozen\n", shop:must("check", "shelf"))
  end)

  it("is current for every family of Tenon's", function()
    shop:check { "cp", "-r", Workshop.source .. "/spec", "spec" }
    for name in shop:check({ "ls", "spec" }):gmatch("%S+") do
      local report = shop:json("check", "--json", "spec/" .. name)
      assert.is_true(report.ok and #report.frozen > 0, name)
    end
  end)

  -- stylua: ignore
  for name, case in pairs {
    ["a slot inserted"] = { V1, 'slot "void close', 'slot "void tidy(void)"\nslot "void close',
      "shelf/v1.lua:7: v1 is frozen: tidy is added at 40, void (*)(void)",
      "shelf/v1.lua:8: v1 is frozen: close moves from offset 40 to offset 48" },
    ["a slot appended"] = { V2, '"null" }', '"null" }\nslot "void tidy(void)" { missing = "null" }',
      "shelf/v2.lua:5: v2 is frozen: tidy is added at 56" },
    ["a slot moved"] = { V2, 'after = "put"', 'after = "open"',
      "shelf/v2.lua:4: v2 is frozen: dust moves from offset 24 to offset 16" },
    ["a slot removed"] = { V1, 'slot "void close(void *shelf)"', "",
      "shelf/v1.lua:1: v1 is frozen: close is removed; it was at 40, void (*)(void *shelf)" },
    ["a slot renamed"] = { V1, "void close", "void shut", "v1.lua:7: v1 is frozen: close is renamed shut" },
    ["a parameter of the same size"] = { V2, "int passes", "unsigned passes",
      "v2.lua:4: v2 is frozen: dust: parameter 2 changes from 'int passes' to 'unsigned int passes'" },
    ["a parameter added"] = { V1, "close(void *shelf", "close(void *shelf, int how",
      "close: parameter 2 changes from '(none)' to 'int how'" },
    ["parameters of one type swapped"] = { V1, "int width, int height", "int height, int width",
      "put: parameter 2 changes from 'int width' to 'int height'" },
    ["a const dropped"] = { V1, "const char *name", "char *name",
      "v1.lua:1: v1 is frozen: name: type changes from 'const char *' to 'char *'" },
    ["an enum renumbered"] = { FAMILY, '"SHELF_NO", "SHELF_TOO', '"SHELF_NEW", "SHELF_NO", "SHELF_TOO',
      "family.lua:15: enum shelf_result_t is frozen: SHELF_NO changes from 1 to 2" },
    ["a constant changed"] = { FAMILY, "LABEL = 16", "LABEL = 15",
      "family.lua:17: constants are frozen: SHELF_LABEL changes from 16 to 15",
      "label: type changes from 'char [16]' to 'char [15]'" },
    ["a string changed"] = { FAMILY, "a  b", "a b", [[SHELF_VENDOR changes from "a  b" to "a b"]] },
    ["a constant removed"] = { FAMILY, "constant 'SHELF_VENDOR", "-- ",
      "shelf/abi.lock:12: constants are frozen: SHELF_VENDOR is removed" },
    ["a typedef of the same size"] = { FAMILY, "int32_t shelf", "float shelf",
      "family.lua:19: typedefs are frozen: shelf_weight_t: type changes from 'int32_t' to 'float'" },
    ["a callback changed"] = { FAMILY, "int level", "long level", "shelf_log_t: parameter 1 changes" },
    ["an external's size"] = { FAMILY, "long[2]", "long[3]", "struct timespec changes from 16 bytes" },
    ["a field in padding"] = { FAMILY, 'field "short', 'field "char spare", field "short', "spare is added at 17" },
    ["a bit-field widened"] = { FAMILY, "full : 1", "full : 2", "'unsigned int : 1' to 'unsigned int : 2'" },
    ["bit-fields swapped"] = { FAMILY, 'full : 1",\n  field "unsigned dusty', 'dusty : 1",\n  field "unsigned full',
      "full moves from after label to after dusty" },
    ["an anonymous union changed"] = { FAMILY, "float part", "unsigned part", "whole: type changes" },
    ["an imported struct changed"] = { BASE, "base_id_t row", "int row",
      "base/family.lua:5: v1 struct base_place_t is frozen: row: type changes from 'base_id_t' to 'int'" },
    ["an imported typedef changed"] = { BASE, "uint32_t", "int32_t", "base_id_t: type changes" },
    ["an imported enum renumbered"] = { BASE, "BASE_LOUD", "BASE_LOUD = 4", "BASE_LOUD changes from 1 to 4" },
    ["a symbol renamed"] = { FAMILY, "shelfPlugin", "rackPlugin",
      "family.lua:2: v1 is frozen: symbol changes from shelfPlugin_v1 to rackPlugin_v1" },
    ["a symbol withdrawn"] = { V2, "slot", "version { symbol = false }\nslot", "from shelfPlugin_v2 to (none)" },
    ["the table's type renamed"] = { FAMILY, "shelf_v{N}_t", "rack_v{N}_t", "type changes from shelf_v1_t to rack_v1_t" },
    ["the family renamed"] = { FAMILY, 'family "shelf"', 'family "rack"', "name changes from shelf to rack" },
    ["another way to find the table"] = { FAMILY, 'symbol = "shelfPlugin_v{N}"',
      'entry = "int shelfPlugin_v{N}(shelf_v{N}_t *table)"', "lookup changes from a data symbol to an entry" },
    ["another meaning of success"] = { FAMILY, 'ok = "SHELF_OK"', 'ok = "7"', "ok changes from 0 to 7" },
  } do
    it("refuses " .. name, function()
      shop:edit(table.unpack(case, 1, 3))
      refused("shelf", table.unpack(case, 4))
    end)
  end

  it("refuses another size of an array parameter, and an external of another class", function()
    local v3 = 'external "real_t" { include = "<real.h>", like = "double" }\n'
      .. 'slot "void label(char text[16], real_t size)" { missing = "null" }'
    shop:write("shelf/v3.lua", v3)
    shop:must("freeze", "shelf")
    shop:write("shelf/v3.lua", (v3:gsub("16", "64"):gsub("double", "long")))
    local errors = shop:gen("check", "shelf").err
    Workshop.holds(errors, "label parameter 1 changes from 16 to 64")
    Workshop.holds(errors, "floating")
  end)

  it("refuses a struct renamed", function()
    shop:edit(FAMILY, "shelf_stats_t", "shelf_facts_t")
    shop:edit(V1, "shelf_stats_t", "shelf_facts_t")
    refused(
      "shelf",
      "family.lua:23: v1 struct shelf_stats_t is frozen: it becomes struct shelf_facts_t"
    )
  end)

  it("refuses a version removed, in one line", function()
    shop:check { "rm", V2 }
    local errors = refused("shelf", "v2 is frozen: it is removed from the spec")
    assert.equal(1, select(2, errors:gsub("shelf/abi.lock:%d+:", "")))
  end)

  it("would have caught FlagCX moving eventCreate inside _v1", function()
    shop:check { "mkdir", "flagcx" }
    for _, name in ipairs { "family.lua", "v1.lua" } do
      shop:check { "cp", Workshop.source .. "/spec/flagcx_device/" .. name, "flagcx" }
    end
    local released = shop:read("flagcx/v1.lua")
    local before = released:gsub("slot %[%[[%w_]+ stream%a+Value64%b()%]%]%s*%b{}", "")
    before = before:gsub("slot %[%[[%w_]+ stream%a+Value64%b()%]%]", "")
    shop:write("flagcx/v1.lua", before)
    shop:must("freeze", "flagcx")
    shop:write("flagcx/v1.lua", released)
    refused("flagcx", "v1 is frozen: eventCreate moves from offset 232 to offset 248")
  end)

  it("would have caught Realm changing a result at the same size", function()
    shop:check { "cp", "-r", Workshop.source .. "/spec/realm_gex", "realm" }
    shop:edit("realm/v1.lua", "void gex_ep_bind_segment", "int gex_ep_bind_segment")
    local errors = refused("realm", "gex_ep_bind_segment: result changes from 'void' to 'int'")
    Workshop.lacks(errors, "size changes")
  end)

  it("stops generate and freeze too, which then write nothing", function()
    local locked = shop:read(LOCK)
    shop:edit(V1, "void close", "int close")
    for _, result in ipairs {
      shop:gen("generate", "shelf", "-o", "out"),
      shop:gen("freeze", "shelf"),
    } do
      assert.equal(1, result.status)
      holds(result.err, "close: result changes from 'void' to 'int'")
    end
    assert.equal(locked, shop:read(LOCK))
    assert.equal("base\nshelf\n", shop:check { "ls" })
  end)

  it("lets through what no compiled program can notice, and additions", function()
    shop:edit(V1, "Adds a box.", "Takes a box.")
    shop:edit(V1, "close(void *shelf)", "close(void*  rack /* renamed */)")
    shop:edit(FAMILY, "int level", "int severity")
    shop:edit(FAMILY, "LABEL = 16", "LABEL = 1 << 4")
    shop:edit(FAMILY, "label[SHELF_LABEL]", "label[16]")
    shop:edit(
      FAMILY,
      '"SHELF_TOO_BIG" }',
      '"SHELF_TOO_BIG", "SHELF_LATE" }\nconstant "SHELF_NEW = 1"'
    )
    shop:edit(BASE, "int spare", "long spare")
    shop:must("check", "shelf")
    shop:must("freeze", "shelf")
    shop:edit(FAMILY, "SHELF_NEW = 1", "SHELF_NEW = 2")
    refused("shelf", "SHELF_NEW changes from 1 to 2")
  end)

  it("lets a new version change anything, even a struct without {N}, until it is frozen", function()
    shop:write("shelf/v3.lua", 'struct "shelf_stats_t" { field "int age" { default = "0" } }')
    assert.equal("shelf: ok; v1, v2 frozen; v3 not frozen\n", shop:must("check", "shelf"))
    assert.equal("shelf/abi.lock: froze v3\n", shop:must("freeze", "shelf"))
    assert.equal("shelf/abi.lock: up to date\n", shop:must("freeze", "shelf"))
    shop:edit("shelf/v3.lua", "int age", "long age")
    refused("shelf", "v3.lua:1: v3 struct shelf_stats_t is frozen: age: type changes")
  end)

  it("is in the depfile", function()
    shop:must("generate", "shelf", "-o", "out", "--depfile", "out/deps")
    holds(shop:read("out/deps"), LOCK)
  end)

  it("reports as JSON", function()
    shop:edit(V1, "void close", "int close")
    local report, status = shop:json("check", "shelf", "--json")
    local message = "v1 is frozen: close: result changes from 'void' to 'int'"
    assert.equal(1, status)
    -- stylua: ignore
    assert.same({
      family = "shelf", ok = false, frozen = { 1, 2 }, unfrozen = {},
      errors = { { file = V1, line = 7, message = message } },
      breaks = { { file = V1, line = 7, section = "v1", member = "close", what = "result",
                   old = "void", new = "int", message = message } },
    }, report)
  end)

  it("keeps JSON valid when the spec is not UTF-8", function()
    shop:write(V2, 'slot "\xff\\""')
    local result = shop:gen("check", "shelf", "--json")
    assert.truthy(utf8.len(result.out))
    assert.equal(V2, shop:json("check", "shelf", "--json").errors[1].file)
  end)

  it("reads the same with CRLF and a byte-order mark", function()
    local saved = "\xEF\xBB\xBF" .. shop:read(LOCK):gsub("\n", "\r\n")
    shop:write(LOCK, saved)
    shop:must("check", "shelf")
    shop:edit(V1, "void close", "int close")
    refused("shelf", "close: result changes")
  end)

  -- stylua: ignore
  for name, case in pairs {
    ["is newer"] = { "tenon%-abi%-lock 1", "tenon-abi-lock 2", "abi.lock:1: the lock has format 2, and" },
    ["is empty"] = { ".+", "", "abi.lock:1: the lock is damaged: its first line" },
    ["is cut short"] = { "%[v2%].*", "", "it stops before its last line" },
    ["lost a line"] = { "SHELF_NO = 1\n", "", "facts, and its last line says" },
    ["has a merge conflict"] = { "%[family%]", "<<<<<<< HEAD\n%0", "abi.lock:5: the lock is damaged: this line" },
    ["has a line twice"] = { "SHELF_NO = 1\n", "%0%0", "'SHELF_NO' appears twice" },
    ["is binary"] = { "family", "\0", "abi.lock:1: cannot read the lock" },
  } do
    it("says so if it " .. name .. ", and freeze leaves it alone", function()
      local damaged = shop:read(LOCK):gsub(case[1], case[2], 1)
      shop:write(LOCK, damaged)
      refused("shelf", case[3])
      assert.equal(1, shop:gen("freeze", "shelf").status)
      assert.equal(damaged, shop:read(LOCK))
    end)
  end

  it("is not taken for absent when it is a broken link", function()
    shop:check { "ln", "-sf", "nowhere", LOCK }
    refused("shelf", "cannot read the lock")
  end)

  it("never crashes on damage, nor misses a break because of it", function()
    require("support.spec") -- puts the generator on the path
    local Diagnostics, format = require("tenon.diagnostics"), require("tenon.lock.format")
    local compare, facts = require("tenon.lock.compare"), require("tenon.lock.facts")
    local sample = shop:read(LOCK)
    shop:edit(V2, "int passes", "long passes")
    local broken = facts(assert(require("tenon").read(shop.folder .. "/shelf")))
    local pieces =
      { "\n", "[", "]", " = ", ".", "(", ")", "*", ",", "#", "%s", "9", "enum {A}", "" }
    local accepted, rounds = 0, require("support.fuzz")(2000)
    for _ = 1, rounds do
      local text = sample
      for _ = 1, math.random(3) do
        local at, piece = math.random(#text), pieces[math.random(#pieces + 2)]
        local span = math.random(0, math.random(10) == 1 and 200 or 2)
        text = text:sub(1, at - 1)
          .. (piece or string.char(math.random(255)))
          .. text:sub(at + span)
      end
      local diagnostics = Diagnostics.new()
      local locked = format.read(text, "abi.lock", diagnostics)
      if locked then
        accepted = accepted + 1
        assert.truthy(compare(locked, broken)[1], text)
      else
        assert.matches("^abi%.lock:%d+: the lock ", diagnostics:text())
      end
    end
    assert.is_true(accepted > rounds * 0.05 and accepted < rounds * 0.95)
  end)
end)
