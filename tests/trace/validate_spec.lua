local rig = require("trace.rig")
local shell = require("support.shell")

before_each(rig.start)
after_each(rig.stop)

-- The reports on stderr, which have to be those in the trace too.
local function reports(script)
  script.TENON_VALIDATE = "1"
  local result, found, traced = rig.play(script), {}, {}
  assert.equal(0, result.status)
  for line in result.err:gmatch("[^\n]+") do
    table.insert(found, (line:match("^tenon: process %d+: nccl_net: (.*)"):gsub("0x%x+", "@")))
  end
  for _, line in ipairs(rig.calls("--errors")) do
    traced[#traced + 1] = line:match("^violation: (.*)")
  end
  assert.same(found, traced)
  return found, result.out
end

describe("TENON_VALIDATE", function()
  for name, case in pairs {
    ["a use after close"] = {
      { "connect c a", "closeSend c", "sends c 1" },
      "the host used send comm @ after closeSend closed it: isend(sendComm=@, data=NULL, size=4096,"
        .. " tag=0, mhandle=NULL, phandle=NULL)",
    },
    ["a closed handle in an array"] = {
      { "regMr m c", "deregMr m c", "receives c 1" },
      "the host used registration @ after deregMr closed it: irecv(recvComm=NULL, n=1, data=[NULL],"
        .. " sizes=[4096], tags=[0], mhandles=[@], phandles=[NULL], request=NULL)",
    },
    ["a second finalize, but not a context that is left open"] = {
      { "init x", "init y", "finalize x", "finalize x" },
      "the host closed context @ twice: finalize(ctx=@)",
    },
    ["a second close"] = {
      { "listen l a", "closeListen l", "closeListen l" },
      "the host closed listen comm @ twice: closeListen(listenComm=@)",
    },
    ["the wrong kind"] = {
      { "connect c a", "closeRecv c", "closeSend c" },
      "the host passed send comm @ as 'recvComm', which takes a receive comm: closeRecv(recvComm=@)",
    },
    ["a test of a finished request"] = {
      { "isend q c 8 3", "test q 9", "test q 1" },
      "the host used request @ after test finished it: test(request=@)",
    },
    ["an unwritten struct"] = {
      { "mock forgets", "getProperties 0" },
      "the plugin succeeded without writing 'props': getProperties(dev=0)",
    },
    ["a result outside the enum"] = {
      { "mock invents", "devices 1" },
      "the plugin returned 42, which is not a known result: devices()",
    },
    ["what is open at unloading"] = {
      { "regMr m c" },
      "the host never closed registration @, which came from: regMr(comm=NULL, data=NULL, size=64,"
        .. " type=1)",
    },
    ["what is open at exit"] = {
      { "isend q c 8 -1", "exit" },
      "the host never finished request @, which came from: isend(sendComm=NULL, data=NULL, size=8,"
        .. " tag=-1, mhandle=NULL, phandle=NULL)",
    },
  } do
    it("reports " .. name, function()
      assert.same({ case[2] }, (reports(case[1])))
    end)
  end

  it("counts handles of one value, however many, in bounded room", function()
    local script = { "mock shares", TENON_TRACE_SIZE = "64K" }
    for i = 1, 4001 do
      script[i + 1] = i <= 2000 and "regMr m c" or "deregMr m c"
    end
    local found = reports(script)
    assert.equal(1, #found)
    assert.matches("closed registration @ twice", found[1])
    assert.is_true(#shell.read(rig.files()[1]) < 200000)
  end)

  it("reports an unwritten output, and leaves the host's value in it", function()
    local found, out = reports { "mock forgets", "devices 1" }
    assert.same({ "the plugin succeeded without writing 'ndev': devices()" }, found)
    assert.equal("1:0,7\n", out)
  end)

  for name, script in pairs {
    ["a whole life"] = {
      "init x",
      "listen l a",
      "refusals 5",
      "connect s a",
      "accept r l",
      "closeListen l",
      "regMr m r",
      "sends s 100 2",
      "irecv q r 8 2 8",
      "test q 9",
      "irecvConsumed q r",
      "deregMr m r",
      "closeSend s",
      "closeRecv r",
      "finalize x",
    },
    ["a listener that never accepted"] = {
      "listen l a",
      "refusals -1",
      "accept r l",
      "closeListen l",
    },
    ["an abort, which closes with requests in flight"] = {
      "connect c a",
      "isend q c 8 -1",
      "isend r c 8 -1",
      "closeSend c",
    },
    ["values that are handed out twice"] = {
      "mock shares",
      "connect a x",
      "connect b y",
      "regMr m a",
      "regMr n b",
      "isend q a 8",
      "isend r b 8",
      "test q 1",
      "deregMr m a",
      "closeSend a",
      "test r 1",
      "deregMr n b",
      "closeSend b",
    },
  } do
    it("is silent on " .. name, function()
      assert.same({}, (reports(script)))
    end)
  end

  it("works without a trace, names the rank, and stops repeating itself", function()
    local err = rig.play({
      "mock invents",
      "devices 50",
      TENON_VALIDATE = "1",
      TENON_TRACE = "",
      RANK = "3",
    }).err
    assert.equal(10, select(2, err:gsub("tenon: rank 3: nccl_net: the plugin returned 42", "")))
    assert.matches("more of these will not be printed", err)
  end)

  it("stops at the first with abort", function()
    local result = rig.play { "connect c a", "closeRecv c", "print c", TENON_VALIDATE = "abort" }
    assert.same({ 134, "" }, { result.status, result.out })
    assert.matches("^violation: the host passed send comm", rig.calls("--errors")[1])
  end)

  it("refuses any other setting", function()
    local result = rig.play { TENON_VALIDATE = "yes" }
    assert.same(
      { 2, "TENON_VALIDATE is 'yes': give 0, 1 or abort\n" },
      { result.status, result.err }
    )
  end)
end)

it("validation reports a receive that ends with one of its sizes unwritten", function()
  local result = rig.play {
    "listen l a",
    "accept r l",
    "mock omits_sizes",
    "irecv q r 8 2 1",
    "test q 9",
    "irecv q r 8 2 3",
    "test q 9",
    "closeRecv r",
    "closeListen l",
    TENON_VALIDATE = "1",
  }
  assert.matches(
    "^[^\n]*the plugin finished a receive without writing 'sizes': test[^\n]*\n$",
    result.err
  )
end)
