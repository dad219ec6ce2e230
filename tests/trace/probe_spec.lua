local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

local function probe(arguments, env)
  env = env or {}
  env.TENON_TRACE, env.TENON_VALIDATE = rig.traces, env.TENON_VALIDATE or "abort"
  local program = os.getenv("TENON_BUILD") .. "/tests/trace/probe-host"
  return shell.check { env = env, program, table.unpack(arguments) }
end

describe("a family of awkward types", function()
  it("has every value carried and shown, and no unreadable memory touched", function()
    probe { "values" }
    local calls = rig.calls()
    calls[2] = calls[2]:gsub("wide={%x+}", "wide={bytes}")
    assert.same({
      "nothing()",
      "scale(factor=0.5, wide={bytes}, small=-2, big=18446744073709551615, flag=true) = -3",
      'mirror(point={x=1.5, small=97, tag="a", colour=PROBE_RED}, other=@)'
        .. ' = {x=-1.5, small=97, tag="a", colour=PROBE_RED}',
      [[greet(name="you", room=8) = "\"bye\"\x0a\xff", reply="hi"]],
      [[greet(name="aaa"..., room=8) = "\"bye\"\x0a\xff", reply="hi"]],
      [[greet(name=@, room=8) = "\"bye\"\x0a\xff", reply="hi"]],
      "sum(values=[1, -2, 3], count=3, device=@, unknown=@) = PROBE_OK, total=2",
      "sum(values=[1, -2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ...], count=20, device=NULL,"
        .. " unknown=NULL) = PROBE_OK, total=2",
      "sum(values=[], count=-1, device=NULL, unknown=NULL) = PROBE_OK, total=0",
      "clash(words=1, call=2, next=3, layer=4, result=@) = PROBE_BROKEN",
    }, calls)
    assert.equal(10, #rig.records())
  end)

  it("leaves no string, array or field in the trace that the contract does not show", function()
    probe { "secrets" }
    local packet = 'packet={kind=3, label="seen", head=<hidden>, key=<hidden>}'
    local call =
      "secrets(text=@, sized=@, pin=@, samples=@, size=8, plain=@, first=@, %s) = PROBE_OK, %s"
    assert.same({ call:format(packet, packet) }, rig.calls())
    assert.is_nil(shell.read(rig.files()[1]):find("SECR"))
  end)

  it("has its callbacks traced", function()
    probe { "callbacks", "2" }
    assert.same({
      "subscribe(events=@) = PROBE_OK",
      "progress(count=0)  [101 calls]",
      "callback arrived(cookie=@, size=8) = PROBE_OK",
      "callback arrived(cookie=@, size=8) = PROBE_OK",
    }, rig.calls())
  end)

  it("keeps the record of a call while its callbacks lap the ring", function()
    probe({ "callbacks", "10000" }, { TENON_TRACE_SIZE = "64K", TENON_VALIDATE = "0" })
    assert.same({ "progress(count=0)  [101 calls]" }, rig.calls("--slot", "progress"))
    assert.is_true(rig.json("summary").overwritten)
  end)

  it("has requests that are results, and polls that answer with theirs", function()
    assert.equal("0 0\n", probe { "requests" })
    assert.same({
      "probe: submit(size=3) = @",
      "probe: query(ticket=@) = PROBE_OK  [4 calls]",
      "nccl_net: devices() = ncclSuccess, ndev=1",
    }, rig.calls())
  end)

  it("has a close with requests in flight reported", function()
    probe({ "close" }, { TENON_VALIDATE = "1" })
    assert.same(
      { "violation: the host closed queue @ with 2 requests in flight: close_queue(queue=@)" },
      rig.calls("--errors")
    )
  end)

  it("may close with requests in flight once one has failed", function()
    probe({ "close" }, { TENON_FAULT = "query=PROBE_BROKEN" })
    assert.equal(0, rig.json("summary").violations)
  end)

  it("shares TENON_FAULT with the library's other family", function()
    local env = { TENON_FAULT = "query=PROBE_BROKEN@2,devices=ncclSystemError" }
    assert.equal("-7 2\n", probe({ "requests" }, env))
    assert.equal(
      "5 0\n",
      probe({ "requests" }, { TENON_FAULT = "submit=stall", TENON_VALIDATE = "0" })
    )
  end)
end)
