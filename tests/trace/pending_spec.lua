local rig = require("trace.rig")

before_each(rig.start)
after_each(rig.stop)

local function assert_says(text, phrase)
  assert.matches(phrase, text, 1, true)
end

-- Waits until this is the verdict, as "REASON:RANK" for each culprit.
local function await_verdict(expected)
  return rig.eventually(function()
    local report, verdict = rig.decode(rig.tenon("pending", "--json").out), {}
    for i, culprit in ipairs(report.culprits) do
      verdict[i] = culprit.reason .. ":" .. (culprit.rank or "")
    end
    return table.concat(verdict, " ") == expected and report
  end)
end

local function launch_ring(shape)
  return rig.launch { "ring " .. shape, TENON_TRACE_SIZE = "64K" }
end

describe("pending", function()
  it("knows a request whose posting has left the ring, among reused addresses", function()
    rig.play {
      "connect c a",
      "sends c 10",
      "isend q c 12345 -1",
      "test q 700",
      "sends c 5000",
      "test q 77",
      "kill",
      TENON_TRACE_SIZE = "64K",
    }
    assert.is_nil(rig.text("show"):find("size=12345"))
    local process = rig.json("pending").processes[1]
    assert.same({ "dead", 1 }, { process.state, #process.pending })
    local wait = process.pending[1]
    assert.same({ "isend", 12345, 777 }, { wait.slot, wait.inputs.size, wait.polls })
  end)

  it("joins a connection's ends, though connect scribbles on the handle", function()
    rig.play { "connect d other", "refusals 9", "connect c a", "sends c 17", "sends d 3", RANK = "1" }
    rig.play {
      "listen l a",
      "accept r l",
      "closeListen l",
      "receives r 15",
      "irecv q r 8 0 2",
      "test q 1",
      "irecv q r 4096 -1",
      "kill",
      RANK = "0",
    }
    local text = rig.text("pending")
    assert_says(
      text,
      "waits for 4,096 bytes from rank 1, which has posted 17 sends to its 18 receives"
    )
    assert_says(text, "Likely culprit: rank 1 is waited for, but is not waiting itself.")
    assert_says(text, "It has nothing pending, and has exited.")
  end)

  it("tells apart two connections of one name", function()
    rig.play { "listen l a", "accept r l", "receives r 5", "closeRecv r", RANK = "1" }
    rig.play { "sleep 300", "listen l a", "accept r l", "receives r 2", "closeRecv r", RANK = "2" }
    rig.play { "connect c a", "sends c 2", "isend q c 1 -1", "kill", RANK = "0" }
    assert_says(
      rig.text("pending"),
      "waits to send 1 byte to rank 2, which has posted 2 receives to its 3 sends, and has closed its end"
    )
  end)

  it("shows a connect that nobody accepts", function()
    rig.play { "listen l a", "kill", RANK = "1" }
    rig.play { "refusals -1", "connect c a", "kill", RANK = "0" }
    local text = rig.text("pending")
    assert_says(text, "called 1,000 times")
    assert_says(text, "waits for a connection with rank 1, which has not accepted it")
  end)

  it("forgets what a close abandoned", function()
    rig.play { "listen l a", "refusals -1", "accept r l", "closeListen l", "kill" }
    assert_says(rig.text("pending"), "Nothing is pending.")
  end)

  it("blames the plugin when both ends have posted", function()
    rig.launch {
      "listen l a",
      "accept r l",
      "receives r 1",
      "irecv q r 8 -1",
      "ready",
      "linger q",
      RANK = "0",
    }
    rig.launch {
      "connect c a",
      "isend q c 8",
      "ready",
      "linger q",
      RANK = "1",
      TENON_FAULT = "isend=stall",
    }
    await_verdict("stuck:1")
    assert_says(
      rig.text("pending"),
      "the plugin does not finish it, though rank 0 has done its part"
    )
  end)

  it("names the rank whose failure brought the others down", function()
    local function fail(rank, fault)
      rig.play { "connect c a", "sends c 3", "isend q c 8", "exit", RANK = rank, TENON_FAULT = fault }
    end
    fail("1", "isend=ncclSystemError@4")
    fail("0", "isend=ncclRemoteError@4")
    await_verdict("failed_first:1")
    assert_says(rig.text("pending"), "rank 1 was the first to end after a failed call, to isend")
  end)

  it("puts a rank that is inside connect before the one that polls accept for it", function()
    local hung = rig.launch { "ready", "connect c b", RANK = "2", TENON_FAULT = "connect=hang" }
    rig.play {
      "connect c a",
      "isend q c 8 -1",
      "test q 1",
      "sleep 1050",
      "test q 1",
      "kill",
      RANK = "1",
    }
    rig.play {
      "listen m a",
      "accept s m",
      "refusals -1",
      "listen l b",
      "accept r l",
      "sleep 1050",
      "accept r l",
      "kill",
      RANK = "0",
    }
    hung.kill()
    await_verdict("in_call:2")
    assert_says(
      rig.text("pending"),
      "waits for a connection with rank 2, which is still connecting"
    )
  end)

  it("does not blame a rank's worker for ending with _exit, unless it held a connection", function()
    rig.launch { "devices 1", "ready", "linger", RANK = "0" }
    rig.play { "devices 1", "_exit", RANK = "0" }
    await_verdict("")
    rig.play { "connect c a", "_exit", RANK = "0" }
    await_verdict("dead:0")
  end)

  describe("follows failed calls to their peers", function()
    local function ring_with(fault, survivors)
      local script = { survivors, "connect", "pass", "again 1 9", "2: ready", "2: " .. fault }
      rig.launch_job(8, table.move({ "pass", "again 1" }, 1, 2, #script + 1, script))
    end

    for _, survivors in ipairs { "sleep 0", "stay" } do
      it("to a rank that was killed, while the others " .. survivors, function()
        ring_with("kill", survivors)
        assert.matches(
          "^[^\n]*Calls then failed",
          rig.eventually(function()
            local report = rig.await_report("Likely culprit: rank 2 ")
            return report:find("Calls then") and not report:find("Also") and report
          end)
        )
      end)
    end

    it("to a rank that exited early", function()
      ring_with("exit", "sleep 0")
      rig.await_report(
        "Likely culprit: rank 2 exited while a peer still needed it. Calls then failed in 7"
      )
    end)

    it("but not to a peer that outlived the failure", function()
      rig.launch { "listen l a", "accept r l", "ready", "linger", RANK = "0" }
      rig.play { "connect c a", "sends c 3", RANK = "1", TENON_FAULT = "isend=ncclSystemError@3" }
      await_verdict("failed_first:1")
    end)
  end)

  describe("accuses nobody", function()
    it("of a receive that was posted in advance, and is not polled", function()
      rig.launch { "connect c a", "ready", "linger", RANK = "1" }
      rig.launch {
        "listen l a",
        "accept r l",
        "irecv q r 8 -1",
        "sleep 1200",
        "ready",
        "linger",
        RANK = "0",
      }
      assert.matches("^No process stands out", rig.text("pending"))
    end)

    it("of a failed call that the host got over", function()
      for rank = 0, 1 do
        rig.play { "regMr m c", "regMr m c", RANK = rank, TENON_FAULT = "regMr=ncclSystemError@1" }
      end
      assert.same({}, rig.json("pending").culprits)
    end)
  end)

  describe("once a hung job has been ended rank by rank", function()
    local function wait_and(ending, script)
      for _, step in ipairs { "test q 1", "sleep 1050", "test q 1", ending } do
        table.insert(script, step)
      end
      rig.play(script)
    end

    -- Rank 0 waits for a second message from rank 1, and is killed.
    before_each(function()
      wait_and("kill", { "listen l a", "accept r l", "receives r 1", "irecv q r 8 -1", RANK = "0" })
    end)

    it("blames neither the killed nor those that failed of it", function()
      wait_and("kill", { "connect c a", "isend q c 8", RANK = "1", TENON_FAULT = "isend=stall" })
      wait_and("exit", { "irecv q c 8 -1", RANK = "2", TENON_FAULT = "test=ncclRemoteError@2" })
      await_verdict("stuck:1")
    end)

    it("follows the waits as far as a rank whose request failed", function()
      local fault = "test=ncclRemoteError@2"
      wait_and("exit", { "connect c a", "isend q c 8 -1", RANK = "1", TENON_FAULT = fault })
      await_verdict("failed:1")
      assert.matches("rank 1 waited for [%d.]+ s, until test failed", rig.text("pending"))
    end)
  end)

  it("finds one idle rank among 200, live and then killed, and groups the rest", function()
    local job = launch_ring("200 137 idles waits")
    assert.equal("running", await_verdict("not_waiting:137").processes[1].state)
    job.kill()
    local text = rig.await_end()
    assert.matches("^Likely culprit: rank 137 is waited for", text)
    assert_says(text, "199 processes are alike: ranks 0-136, 138-199.")
    assert.is_true(select(2, text:gsub("\n", "")) < 15)
    assert_says(rig.text("pending", "--all"), "rank 199 (")
  end)

  for _, case in ipairs {
    { "dies waits", "dead:2", "rank 2 is dead" },
    { "blocks waits", "in_call:2", "rank 2 entered regMr" },
    { "untraced waits", "untraced:", "rank 2 left no trace" },
    { "idles blocks", "absent:2", "rank 2 is not waiting, while most others are" },
    { "waits waits", "cycle:0 cycle:1 cycle:2 cycle:3", "rank 0 is part of a deadlock" },
  } do
    it("finds that " .. case[3], function()
      launch_ring("4 2 " .. case[1])
      await_verdict(case[2])
      assert_says(rig.text("pending"), "Likely culprit: " .. case[3])
    end)
  end
end)
