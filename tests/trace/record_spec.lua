local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

describe("the layer", function()
  it("is not in the path unless a variable asks for it", function()
    assert.equal("direct\n", rig.play_quietly { "is_wrapped", TENON_TRACE = "" })
    assert.equal("wrapped\n", rig.play_quietly { "is_wrapped" })
    assert.same({}, rig.files())
  end)

  it("records arguments, outputs and results by name", function()
    rig.play_quietly { "init x", "connect c a", "irecv q c 100 0 2", "test q 1", "devices 1" }
    assert.same({
      "init(commId=77, config={trafficClass=-1}, logFunction=NULL, profFunction=NULL)"
        .. " = ncclSuccess, ctx=@",
      "connect(ctx=NULL, dev=0, handle=@, sendDevComm=NULL) = ncclSuccess, sendComm=@",
      "irecv(recvComm=@, n=2, data=[NULL, NULL], sizes=[100, 100], tags=[0, 0],"
        .. " mhandles=[NULL, NULL], phandles=[NULL, NULL], request=NULL) = ncclSuccess, request=@",
      "test(request=@) = ncclSuccess, done=1, sizes=[100, 100]",
      "devices() = ncclSuccess, ndev=1",
    }, rig.calls())
  end)

  it("records a struct field by field", function()
    rig.play_quietly { "getProperties 3" }
    local props = rig.records()[1].outputs.props
    assert.matches("speed=400, port=0, latency=1.5,", props, 1, true)
    assert.matches("NCCL_NET_DEVICE_HOST", props, 1, true)
    assert.matches("vProps={ndevs=1, devs=[3, 0, 0, 0, 0, 0, 0, 0]}", props, 1, true)
    assert.matches("railId=-1", props, 1, true)
  end)

  it("keeps real time, even if the process is killed", function()
    local before = shell.check { "date", "+%s%N" }
    rig.play { "devices 1", "sleep 200", "devices 1", "kill" }
    local elapsed = shell.check { "date", "+%s%N" } - before
    local records = rig.records()
    local gap = records[2].time_ns - records[1].time_ns
    assert.is_true(gap >= 199e6 and gap <= elapsed)
    local origin = rig.decode(rig.text("export")).otherData.origin_unix_ns - before
    assert.is_true(origin >= 0 and origin <= elapsed)
  end)

  it("records a call that a step refused", function()
    rig.play { "negative_size m" }
    assert.matches("^refusal: regMr of v7 was refused: ", rig.calls("--errors")[1])
  end)

  it("loses nothing to SIGKILL, and shows the call that was running", function()
    local result = rig.play { "connect c a", "sends c 500", "mock crashes", "regMr m c" }
    assert.equal(137, result.status)
    local calls = rig.calls()
    assert.equal(1002, #calls)
    assert.equal("regMr(comm=@, data=NULL, size=64, type=1)  [did not return]", calls[1002])
  end)

  it("stays within its size, and keeps the newest records", function()
    rig.play_quietly { "connect c a", "sends c 20000", "closeSend c", TENON_TRACE_SIZE = "64K" }
    assert.is_true(#shell.read(rig.files()[1]) <= 128 * 1024)
    local summary, calls = rig.json("summary"), rig.calls()
    assert.is_true(summary.overwritten and summary.records > 200)
    assert.matches("^closeSend", calls[#calls])
  end)

  it("refuses a size that makes no sense", function()
    for _, size in ipairs { "1", "big", "5G", "-1M", "1MB", "99999999999999999999" } do
      local result = rig.play { TENON_TRACE_SIZE = size }
      assert.equal(2, result.status)
      assert.matches("from 64K to 4G", result.err)
    end
  end)

  it("gives a child of fork a trace of its own", function()
    rig.play_quietly { "devices 1", "fork", "wait", "devices 2" }
    local counts = {}
    for _, record in ipairs(rig.records()) do
      counts[record.pid] = (counts[record.pid] or 0) + 1
    end
    local parent = rig.records()[1].pid
    assert.equal(3, counts[parent])
    counts[parent] = nil
    assert.equal(2, select(2, next(counts)))
  end)

  it("survives a fork inside a call", function()
    rig.play_quietly {
      "mock forks",
      "regMr m c",
      "wait",
      "deregMr m c",
      TENON_VALIDATE = "abort",
    }
    assert.equal(2, #rig.files())
    assert.equal(1, rig.slots().regMr.calls)
    assert.equal(2, rig.slots().deregMr.calls)
  end)
end)

describe("folding", function()
  it("makes one record of a request's polls", function()
    rig.play_quietly { "connect c a", "isend q c 8 99999", "test q 1000000" }
    assert.same(
      { "test(request=@) = ncclSuccess, done=1, sizes=8  [100,000 calls]" },
      rig.calls("--slot", "test")
    )
  end)

  for _, validate in ipairs { "0", "1" } do
    it("keeps interleaved requests apart, with TENON_VALIDATE=" .. validate, function()
      rig.play_quietly {
        "connect c a",
        "interleave c 2000 50",
        "closeSend c",
        TENON_VALIDATE = validate,
      }
      local polls = rig.records("--slot", "test")
      assert.equal(2000, #polls)
      for i, poll in ipairs(polls) do
        assert.same({ 51, i - 1 }, { poll.calls, poll.outputs.sizes })
      end
    end)
  end

  it("starts afresh when an address is reused, whichever thread finished it", function()
    local script = { "connect c a", "isend q c 8 5", "test q 2", "finish_elsewhere q" }
    rig.play_quietly(table.move({ "isend q c 8 2", "test q 9" }, 1, 2, #script + 1, script))
    local polls = rig.records("--slot", "test")
    assert.same({ 2, 4, 3 }, { polls[1].calls, polls[2].calls, polls[3].calls })
    assert.equal(polls[1].inputs.request, polls[3].inputs.request)
  end)

  it("folds calls that say 'not yet'", function()
    rig.play_quietly { "refusals 500", "connect c a" }
    local records = rig.records()
    assert.same({ 2, 500, "NULL" }, { #records, records[1].calls, records[1].outputs.sendComm })
    assert.equal("returned", records[2].status)
  end)
end)

describe("a trace that cannot be written", function()
  local function assert_warns_once(result, cause)
    assert.same({ 0, "done\n" }, { result.status, result.out })
    assert.matches("^tenon: cannot write the trace to [^\n]*" .. cause .. "[^\n]*\n$", result.err)
  end

  it("warns once of a bad folder", function()
    shell.write(rig.folder .. "/file", "")
    for _, folder in ipairs { "/file", "/file/below" } do
      local script = { "threads 2 10 1", "isend q c 8", "test q 1" }
      script.TENON_TRACE = rig.folder .. folder
      assert_warns_once(rig.play(script), "Not a directory")
    end
  end)

  it("warns once when there is no room at all", function()
    assert_warns_once(
      rig.play { "file_limit 1000", "devices 9", "isend q c 8", "test q 1" },
      "large"
    )
    assert.matches("are incomplete", rig.tenon("pending").err)
    rig.play_quietly { "devices 1" }
    assert.matches("incomplete: 1 file is empty or unreadable", rig.text("pending"))
    assert.matches("incomplete: 1 file is empty or unreadable", rig.tenon("show").err)
  end)

  it("counts a file of zeros, as a full disk may leave, among what the report lacks", function()
    rig.play_quietly { "devices 1" }
    shell.write(rig.traces .. "/other.tenon", ("\0"):rep(4096))
    assert.is_true(rig.decode(rig.tenon("pending", "--json").out).incomplete)
  end)

  it("says what it lacks", function()
    rig.play { "file_limit 300000", "connect c a", "isend q c 8 -1", "kill" }
    assert.matches("Warning: 1 trace is incomplete.*no room for some handles", rig.text("pending"))
    assert.is_true(rig.json("pending").incomplete)
  end)

  it("is read-only, and the job outlives its being emptied all the same", function()
    local script =
      { "connect c a", "sends c 9", "empty_traces", "sends c 9000", "isend q c 8", "test q 1" }
    script.TENON_VALIDATE, script.TENON_TRACE_SIZE = "abort", "64K"
    local result = rig.play(script)
    assert.same({ 0, "done\n" }, { result.status, result.out })
    assert.matches("^tenon: the trace was cut short", result.err)
    assert.is_nil(shell.check({ "stat", "-c", "%A", rig.files()[1] }):find("w"))
  end)

  it("leaves any other SIGBUS to end the process", function()
    assert.is_true(rig.play({ "devices 1", "bus_error" }).status ~= 0)
  end)

  it("goes on in the room that it has", function()
    assert_warns_once(
      rig.play { "file_limit 600000", "connect c a", "sends c 20000", "isend q c 8", "test q 1" },
      "large"
    )
    local result = rig.tenon("show", "--slot", "test")
    assert.matches("sizes=8 [^\n]*\n$", result.out)
    assert.matches("is incomplete: it had no room for older calls", result.err)
  end)
end)
