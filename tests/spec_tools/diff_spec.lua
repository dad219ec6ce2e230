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

  it("claims no knowledge of what adapters and conversions lose, unless the spec has it", function()
    local version =
      'slot "shut" { up = "shut_up" }\nconvert "height" { up = "height", down = "height" }\n'
    shop:write("shelf/v4.lua", version)
    shop:write("shelf/v4.c", "static void shut_up(ladder_t *ladder, void *shelf) {}\n")
    local text = shop:must("diff", "shelf", "3", "4")
    local unknown =
      "what the adapter for shut loses is not known, as v4 has no loses = { up = ... }"
    holds(text, unknown)
    holds(text, "(down):\n  what the conversion of height loses is not known")
    holds(shop:must("diff", "shelf", "1", "4"), unknown .. " [v4]")
    shop:must("generate", "shelf", "-o", "out")
    holds(shop:read("out/shelf.md"), "- what the adapter for shut loses is not known")

    shop:write(
      "shelf/v4.lua",
      version .. 'version { loses = { up = "the lid", down = "nothing" } }'
    )
    text = shop:must("diff", "shelf", "3", "4")
    holds(text, "(up):\n  the lid\n")
    holds(text, "(down):\n  nothing\n")
  end)

  it("counts narrower elements, bit-fields and results as losses", function()
    shop:write(
      "shelf/v4.lua",
      'field "long marks[2]" { default = "0" }\nfield "unsigned level" { default = "0" }\n'
        .. 'slot "int count(void)" { missing = "null", failure = "-1" }'
    )
    shop:write(
      "shelf/v5.lua",
      'field "int marks[2]"\nfield "unsigned level : 3"\nslot "long count(void)"'
    )
    local text = shop:must("diff", "shelf", "4", "5")
    holds(text, "level changes from unsigned int to unsigned int : 3")
    holds(text, "each element of marks must fit in int")
    holds(text, "level must fit in 3 bits")
    holds(text, "count: the result must fit in int")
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
