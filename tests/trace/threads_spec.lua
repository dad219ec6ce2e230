local rig = require("trace.rig")

before_each(rig.start)
after_each(rig.stop)

describe("eight threads", function()
  it("lose no call, and hand addresses to each other without a false report", function()
    rig.play_quietly {
      "threads 8 3000 1",
      TENON_VALIDATE = "abort",
      TENON_FAULT = "isend=delay:1us@1%",
    }
    local slots = rig.slots()
    assert.same({ 24000, 72000 }, { slots.isend.calls, slots.test.calls })
    assert.equal(24000 * 4096, slots.test.bytes)
    assert.matches("Nothing is pending", rig.text("pending"))
  end)

  it("wrap their rings side by side", function()
    rig.play_quietly { "threads 8 3000 2", TENON_TRACE_SIZE = "64K" }
    assert.matches("Nothing is pending", rig.text("pending"))
  end)

  it("leave their rings to later threads", function()
    rig.play_quietly { "threads 8 1 50", TENON_TRACE_SIZE = "64K" }
    local size = #require("support.shell").read(rig.files()[1])
    assert.is_true(size < 32 * 64 * 1024)
    local threads, count = {}, 0
    for _, record in ipairs(rig.records()) do
      count = count + (threads[record.thread] and 0 or 1)
      threads[record.thread] = true
    end
    assert.is_true(count > 8)
  end)
end)
