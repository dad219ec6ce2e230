local Workshop = require("spec_tools.workshop")
local holds, lacks = Workshop.holds, Workshop.lacks

describe("tenon-gen diff", function()
  local shop
  before_each(function()
    shop = Workshop.new()
    shop:write(
      "shelf/v3.lua",
      [[
remove "dust" { missing = "succeed" }
slot "shelf_result_t put(void *shelf, long wide, int height)" {
  was = { wide = "width" },
  dropped = { colour = "7" },
}
slot "void shut(void *shelf)" { was = "close", after = "open" }
slot "shelf_result_t lock(void *shelf)" { missing = "unsupported" }
constant "SHELF_DEPTH = 3"
]]
    )
  end)
  after_each(function()
    shop:remove()
  end)

  it("shows a step", function()
    assert.equal(
      [[
Changed in shelf from v1 to v2:
  put: width changes from int to long
  put gains int colour
  the table gains dust

Lost with a v1 plugin under a v2 host (up):
  put: width must fit in int
  put: colour is ignored
  dust is NULL

Lost with a v2 plugin under a v1 host (down):
  put: the plugin gets 0 for colour
  the host cannot call the plugin's dust
]],
      shop:must("diff", "shelf", "v1", "v2")
    )
  end)

  it("gives the net change across several, in either order", function()
    local report = shop:json("diff", "shelf", "3", "1", "--json")
    assert.same({ "shelf", 1, 3 }, { report.family, report.older, report.newer })
    assert.same({
      "close is renamed shut",
      "shut moves within the table",
      "put: width is renamed wide",
      "put: wide changes from int to long",
      "the table gains lock",
      "SHELF_DEPTH = 3 is new",
    }, report.changes)
  end)

  it("gives the losses of every step, but not of slots that neither end has", function()
    local text = shop:must("diff", "shelf", "1", "3")
    holds(text, "lock is refused [v3]")
    holds(text, "put: width must fit in int [v2]")
    holds(text, "the host cannot call the plugin's lock [v3]")
    lacks(text, "dust")
  end)

  it("finds nothing between a version and itself", function()
    local report = shop:json("diff", "shelf", "2", "2", "--json")
    assert.same({ {}, {}, {} }, { report.changes, report.up, report.down })
  end)

  it("spans every family of Tenon's from end to end", function()
    local specs = Workshop.source .. "/spec/"
    for name in shop:check({ "ls", specs }):gmatch("%S+") do
      local versions = shop:json("check", "--json", specs .. name).frozen
      local report = shop:json("diff", "--json", specs .. name, versions[1], versions[#versions])
      assert.is_true(#report.changes > 0 and #report.up + #report.down > 0, name)
    end
  end)

  it("exits with 2 for wrong usage, and 1 for a wrong spec", function()
    local result = shop:gen("diff", "shelf", "1", "9")
    assert.equal(2, result.status)
    holds(result.err, "shelf has no version '9': it has v1 to v3")
    assert.equal(2, shop:gen("diff", "shelf", "one", "2").status)
    assert.equal(2, shop:gen("diff", "shelf", "1").status)
    shop:write("shelf/v4.lua", 'remove "nothing"')
    local report, status = shop:json("diff", "shelf", "1", "2", "--json")
    assert.same({ 1, "shelf/v4.lua" }, { status, report.errors[1].file })
  end)

  it("fails if its answer cannot be written", function()
    local result = shop:run { "sh", "-c", '"$TENON_GEN" diff shelf 1 2 >/dev/full' }
    assert.equal(1, result.status)
    holds(result.err, "cannot write the output")
  end)
end)
