-- OpenSC's pkcs11-tool on SoftHSM, wrapped with the spec in examples/pkcs11.
local shell = require("support.shell")

local SPEC = os.getenv("TENON_SOURCE") .. "/examples/pkcs11/spec"
local SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
local OFFICER_PIN, PIN, MESSAGE = "officer-5927", "user-3816", "attack at dawn"

describe("pkcs11-tool on a wrapped SoftHSM", function()
  local folder

  local function run(settings, ...)
    local env = { SOFTHSM2_CONF = folder .. "/softhsm.conf", XDG_CACHE_HOME = folder .. "/cache" }
    for name, value in pairs(settings) do
      env[name] = value
    end
    return shell.run { cwd = folder, env = env, ... }
  end

  local function tool(module, settings, arguments)
    return run(settings, "sh", "-c", ("pkcs11-tool --module %s %s"):format(module, arguments))
  end

  local function succeed(result)
    assert(result.status == 0, result.out .. result.err)
    return result.out
  end

  local LOGIN = "--token-label test --login --pin " .. PIN
  local SIGN = LOGIN .. " --sign --mechanism SHA256-RSA-PKCS --input-file message"

  lazy_setup(function()
    folder = shell.scratch()
    shell.write(folder .. "/softhsm.conf", "directories.tokendir = tokens\n")
    shell.write(folder .. "/message", MESSAGE)
    shell.check { "mkdir", folder .. "/tokens" }
    succeed(run({}, os.getenv("TENON"), "wrap", SOFTHSM, "--spec", SPEC, "-o", "wrapped.so"))
    for _, arguments in ipairs {
      "--init-token --label test --so-pin " .. OFFICER_PIN,
      ("--token-label test --init-pin --login --so-pin %s --pin %s"):format(OFFICER_PIN, PIN),
      LOGIN .. " --keypairgen --key-type rsa:1024",
      SIGN .. " --output-file signature",
    } do
      succeed(tool("./wrapped.so", { TENON_TRACE = "trace" }, arguments))
    end
  end)

  lazy_teardown(function()
    shell.remove(folder)
  end)

  it("has the layout of p11-kit's header", function()
    shell.check { os.getenv("TENON_GEN"), "generate", SPEC, "-o", folder }
    shell.write(
      folder .. "/layout.c",
      '#include <p11-kit/pkcs11.h>\n#define TENON_pkcs11_OWN_TYPES\n#include "pkcs11.h"\n'
        .. "TENON_pkcs11_LAYOUT_2\n"
    )
    succeed(run({}, "sh", "-c", "cc -fsyntax-only $(pkg-config --cflags p11-kit-1) layout.c"))
  end)

  it("signs as SoftHSM does alone", function()
    succeed(tool(SOFTHSM, {}, SIGN .. " --output-file expected"))
    assert.equal(128, #shell.read(folder .. "/signature"))
    assert.equal(shell.read(folder .. "/expected"), shell.read(folder .. "/signature"))
  end)

  it("leaves a trace of the calls, with no PIN and no message in it", function()
    local shown = succeed(run({}, os.getenv("TENON"), "trace", "show", "--run=all", "trace"))
    for _, name in ipairs { "C_InitToken", "C_InitPIN", "C_GenerateKeyPair", "C_Sign" } do
      assert.matches(name .. "%([^\n]*CKR_OK", shown)
    end
    assert.matches("C_Login%([^\n]*pin_size=" .. #PIN, shown)
    assert.equal(0, run({}, "grep", "-rqF", "C_Login", "trace").status, "text in it can be found")
    for _, secret in ipairs { OFFICER_PIN, PIN, MESSAGE } do
      assert.equal(1, run({}, "grep", "-rqF", secret:sub(1, 8), "trace").status, secret)
    end
    assert.matches("[(, ]pin=0x%x+,", shown)
  end)

  it("reports an injected fault", function()
    local result = tool("./wrapped.so", { TENON_FAULT = "C_Login=CKR_DEVICE_REMOVED" }, SIGN)
    assert.matches("C_Login failed: rv = CKR_DEVICE_REMOVED", result.err)
  end)
end)
