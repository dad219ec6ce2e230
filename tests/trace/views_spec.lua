local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

local SAMPLE = os.getenv("TENON_SOURCE") .. "/tests/trace/format-1.tenon"

describe("show", function()
  it("merges ranks by time, and filters", function()
    local handle = rig.play_quietly {
      "connect c a",
      "connect d b",
      "sends c 2",
      "sends d 5",
      "print c",
      RANK = "1",
    }
    rig.play_quietly { "devices 3", RANK = "0", TENON_FAULT = "devices=ncclSystemError@2" }
    local records = rig.records()
    assert.same({ 1, 0 }, { records[1].rank, records[#records].rank })
    assert.equal(3, #rig.records("--rank", "0"))
    assert.equal(7, #rig.records("--slot", "isend"))
    assert.equal(3, #rig.records("--handle", handle:match("%S+")))
    assert.matches("^devices%(%) = ncclSystemError  %[.*, injected%]$", rig.calls("--errors")[1])
    assert.equal(1, #rig.calls("--errors"))
  end)

  it("orders the records of many threads", function()
    rig.play_quietly { "threads 8 100 1" }
    local records = rig.records()
    assert.equal(8 * 202, #records)
    for i = 2, #records do
      assert.is_true(records[i].time_ns >= records[i - 1].time_ns)
    end
  end)
end)

describe("summary", function()
  it("counts calls, errors and bytes", function()
    rig.play_quietly { "sends c 10 4", "irecv q c 100 0 3", TENON_FAULT = "isend=1@9+" }
    local slots = rig.slots()
    assert.same({ 10, 2, 8 * 4096 }, { slots.isend.calls, slots.isend.errors, slots.isend.bytes })
    assert.same({ 40, 300 }, { slots.test.calls, slots.irecv.bytes })
    assert.matches("\nisend +10 +2 +32,768 ", rig.text("summary"))
  end)

  it("agrees with the records on percentiles, and draws them", function()
    rig.play_quietly { "devices 1000", TENON_FAULT = "devices=delay:1ms@3%" }
    local times = {}
    for i, record in ipairs(rig.records()) do
      times[i] = record.duration_ns
    end
    table.sort(times)
    local row, drawn = rig.slots().devices, 0
    assert.near(times[500], row.p50_ns, times[500] / 100)
    assert.near(times[990], row.p99_ns, times[990] / 100)
    assert.equal(times[1000], row.max_ns)
    for count in rig.text("summary", "--slot", "devices"):gmatch("\nfrom +[%d.]+ %a+ +(%d+) █") do
      drawn = drawn + count
    end
    assert.equal(1000, drawn)
  end)
end)

describe("export", function()
  it("gives a track for each rank and a span for each request, on one clock", function()
    rig.play_quietly { "connect c a", "isend q c 8 3", "sleep 20", "test q 9", RANK = "0" }
    rig.play { "irecv q c 64 -1", "test q 5", "mock crashes", "regMr m c", RANK = "1" }
    local file = rig.folder .. "/out.json"
    assert.equal("", rig.text("export", "-o", file))

    local names, slices, spans = {}, {}, {}
    for _, event in ipairs(rig.decode(shell.read(file)).traceEvents) do
      if event.name == "process_name" then
        names[event.pid] = event.args.name:match("^rank %d")
      elseif event.ph == "X" then
        slices[event.name] = event
      elseif event.ph == "b" or event.ph == "e" then
        spans[event.name .. " " .. event.ph] = event
      end
    end
    assert.same({ "rank 0", "rank 1" }, names)
    assert.equal(slices.isend.ts, spans["isend b"].ts)
    assert.same(spans["isend b"].id2, spans["isend e"].id2)
    assert.is_true(spans["isend e"].ts - spans["isend b"].ts > 19900)
    assert.equal(8, spans["isend b"].args.bytes)
    assert.is_true(spans["irecv unfinished b"].ts > spans["isend e"].ts)
    assert.equal("running", slices.regMr.args.status)
  end)

  it("never replaces a trace, by whatever name", function()
    rig.play_quietly { "devices 1" }
    local path, link = rig.files()[1], rig.folder .. "/link.json"
    local before = shell.read(path)
    shell.check { "ln", "-s", path, link }
    for _, output in ipairs { path, link } do
      local result = rig.tenon("export", "-o", output)
      assert.equal(2, result.status)
      assert.matches("is a trace, and -o would replace it", result.err, 1, true)
    end
    assert.is_true(before == shell.read(path))
  end)

  it("says so when it cannot write", function()
    rig.play_quietly { "devices 1" }
    assert.matches("No such file", rig.tenon("export", "-o", rig.folder .. "/no/out.json").err)
    assert.equal(1, rig.tenon("export", "-o", "/dev/full").status)
  end)
end)

describe("the reader", function()
  local function install(bytes)
    shell.write(rig.traces .. "/a.tenon", bytes)
  end

  local function count_lines(result)
    assert.equal(0, result.status)
    return select(2, result.out:gsub("\n", ""))
  end

  it("opens a trace of format 1", function()
    install(shell.read(SAMPLE))
    local calls = rig.calls()
    assert.equal("listen(ctx=NULL, dev=0, handle=@) = ncclSuccess, listenComm=@", calls[3])
    assert.equal("regMr(comm=@, data=NULL, size=64, type=1)  [did not return]", calls[#calls])
    assert.equal(1, rig.json("summary").violations)
    assert.matches("from rank 3, which has posted 20 sends to its 21 receives", rig.text("pending"))
  end)

  it("opens traces of format 2", function()
    local folder = os.getenv("TENON_SOURCE") .. "/tests/trace/format-2/"
    install(shell.read(folder .. "calls.tenon"))
    assert.equal(
      "regMr(comm=@, data=NULL, size=64, type=1)  [did not return]",
      table.remove(rig.calls())
    )
    local report = rig.json("pending").processes[1]
    assert.same({ 2, "isend" }, { #report.pending, report.pending[2].slot })

    install(shell.read(folder .. "rank-0.tenon"))
    shell.write(rig.traces .. "/b.tenon", shell.read(folder .. "rank-1.tenon"))
    assert.matches(
      "^Likely culprit: rank 1 has not started AllReduce 3 of communicator 0x5360 %(1,000 float32%)",
      rig.text("pending")
    )
  end)

  it("yields the good records of a cut or damaged file, with a warning", function()
    rig.play_quietly { "devices 1000" }
    local path = rig.files()[1]
    local bytes = shell.read(path)
    local middle = bytes:find("RECS", 1, true) + 40000
    os.remove(path)

    install(bytes:sub(1, middle))
    local result = rig.tenon("show")
    assert.equal((40000 - 64) // 88, count_lines(result))
    assert.matches("^tenon trace: warning: [^\n]* is cut short[^\n]*\n$", result.err)

    install(bytes:sub(1, middle) .. ("\xff"):rep(880) .. bytes:sub(middle + 881))
    result = rig.tenon("show")
    assert.equal(990, count_lines(result))
    assert.matches("is damaged", result.err)
  end)

  it("names a format that it does not know", function()
    local bytes = shell.read(SAMPLE)
    install(bytes:sub(1, 8) .. "\3" .. bytes:sub(10))
    local result = rig.tenon("show")
    assert.equal(1, result.status)
    assert.matches("it has format 3, and this program reads formats 1 to 2", result.err)
  end)

  it("refuses wrong usage", function()
    assert.matches("cannot read .*: No such file", rig.tenon("show").err)
    install(shell.read(SAMPLE))
    for cause, arguments in pairs {
      ["there is no view 'shwo'"] = { "shwo" },
      ["no traced family has a slot 'isnd'"] = { "show", "--slot", "isnd" },
      ["there is no trace of rank 9"] = { "summary", "--rank", "9" },
      ["'x' is not a rank"] = { "show", "--rank", "x" },
      ["no filter but --rank"] = { "pending", "--errors" },
    } do
      local result = rig.tenon(table.unpack(arguments))
      assert.equal(2, result.status)
      assert.matches(cause, result.err, 1, true)
    end
  end)
end)

describe("the samples of format 2 read like what is recorded today", function()
  local function contents()
    local report = rig.text("pending"):gsub("[%d.]+ %a?s ago", ""):gsub("%(%S+:%d+%)", "")
    local all = {
      format = shell.read(rig.files()[1]):sub(1, 12),
      (report:gsub("0x%x+", "@"):gsub("thread %d+", "")),
    }
    for _, process in ipairs(rig.json("pending").processes) do
      for _, call in ipairs(rig.calls("--rank", tostring(process.rank))) do
        table.insert(all, (call:gsub("[%d.]+ %a+, injected", "injected")))
      end
    end
    return all
  end

  local function assert_like(names)
    local recorded = contents()
    rig.traces = rig.folder .. "/samples"
    for _, name in ipairs(names) do
      local path = os.getenv("TENON_SOURCE") .. "/tests/trace/format-2/" .. name
      shell.write(rig.traces .. "/" .. name, shell.read(path))
    end
    assert.same(contents(), recorded)
  end

  it("for a net plugin", function()
    rig.play {
      "init x",
      "getProperties",
      "listen l a",
      "connect c a",
      "accept r l",
      "sends c 5 3",
      "receives r 5",
      "irecv q r 8 -1",
      "closeRecv r",
      "closeRecv r",
      "isend q c 64",
      "test q 1",
      "isend q c 8 -1",
      "test q 9",
      "mock crashes",
      "regMr m c",
      RANK = "3",
      TENON_TRACE_SIZE = "64K",
      TENON_VALIDATE = "1",
      TENON_FAULT = "test=ncclRemoteError@26",
    }
    assert_like { "calls.tenon" }
  end)

  it("for the profiler", function()
    local job = rig.launch_job(2, {
      "open w",
      "AllReduce w 1000",
      "again 1 2",
      "0: Send w 8 1",
      "1: Recv w 8 0",
      "0: ready",
      "0: AllReduce w 1000",
    })
    rig.await_report("Likely culprit")
    shell.check { "sleep", "0.3" }
    job.kill()
    rig.await_end()
    assert_like { "rank-0.tenon", "rank-1.tenon" }
  end)
end)
