version { doc = "Releases 2.01 to 2.40. The structs that are only passed on are left undescribed." }

struct "CK_VERSION" { field "CK_BYTE major", field "CK_BYTE minor" }
field "CK_VERSION version"

local function call(name, parameters)
  return slot(("CK_RV C_%s(%s)"):format(name, parameters))
end

-- Most functions start with a session, and go on with some of these.
local function in_session(name, first, second, third)
  local parameters = "CK_ULONG session"
  for _, part in ipairs { first, second, third } do
    parameters = parameters .. ", " .. part
  end
  return call(name, parameters)
end
local PIN = "CK_BYTE *pin, CK_ULONG pin_size"
local INPUT = "CK_BYTE *input, CK_ULONG input_size"
local OUTPUT = "CK_BYTE *output, CK_ULONG *output_size"
local SIGNATURE = "CK_BYTE *signature, CK_ULONG signature_size"
local MECHANISM = "struct CK_MECHANISM *mechanism"
local ATTRIBUTES = "struct CK_ATTRIBUTE *attributes, CK_ULONG count"
local WITH_KEY = MECHANISM .. ", CK_ULONG key"
local MADE = "CK_ULONG *made"

local function gives_bytes(name, first)
  in_session(name, first and first .. ", " .. OUTPUT or OUTPUT) { inout = { "output_size" } }
end

local function makes(name, first, second)
  in_session(name, first, second and second .. ", " .. MADE or MADE) { out = { "made" } }
end

call("Initialize", "void *arguments")
call("Finalize", "void *reserved")
call("GetInfo", "struct CK_INFO *info")
call("GetFunctionList", "CK_FUNCTION_LIST **list") { out = { "list" } }
call("GetSlotList", "CK_BYTE with_token, CK_ULONG *slots, CK_ULONG *count") { inout = { "count" } }
call("GetSlotInfo", "CK_ULONG slot, struct CK_SLOT_INFO *info")
call("GetTokenInfo", "CK_ULONG slot, struct CK_TOKEN_INFO *info")
call("GetMechanismList", "CK_ULONG slot, CK_ULONG *types, CK_ULONG *count") { inout = { "count" } }
call("GetMechanismInfo", "CK_ULONG slot, CK_ULONG type, struct CK_MECHANISM_INFO *info")
call("InitToken", "CK_ULONG slot, " .. PIN .. ", CK_BYTE *label")
in_session("InitPIN", PIN)
in_session("SetPIN", PIN, "CK_BYTE *new_pin, CK_ULONG new_pin_size")

typedef "CK_RV (*CK_NOTIFY)(CK_ULONG session, CK_ULONG event, void *data)"
call(
  "OpenSession",
  "CK_ULONG slot, CK_ULONG flags, void *data, CK_NOTIFY notify, CK_ULONG *session"
) {
  out = { "session" },
}
in_session("CloseSession")
call("CloseAllSessions", "CK_ULONG slot")
in_session("GetSessionInfo", "struct CK_SESSION_INFO *info")
gives_bytes("GetOperationState")
in_session("SetOperationState", INPUT, "CK_ULONG encryption_key, CK_ULONG authentication_key")
in_session("Login", "CK_ULONG user", PIN)
in_session("Logout")

makes("CreateObject", ATTRIBUTES)
makes("CopyObject", "CK_ULONG object", ATTRIBUTES)
in_session("DestroyObject", "CK_ULONG object")
in_session("GetObjectSize", "CK_ULONG object, CK_ULONG *size") { out = { "size" } }
in_session("GetAttributeValue", "CK_ULONG object", ATTRIBUTES)
in_session("SetAttributeValue", "CK_ULONG object", ATTRIBUTES)
in_session("FindObjectsInit", ATTRIBUTES)
in_session("FindObjects", "CK_ULONG *objects, CK_ULONG room, CK_ULONG *count") { out = { "count" } }
in_session("FindObjectsFinal")

for _, verb in ipairs { "Encrypt", "Decrypt" } do
  in_session(verb .. "Init", WITH_KEY)
  gives_bytes(verb, INPUT)
  gives_bytes(verb .. "Update", INPUT)
  gives_bytes(verb .. "Final")
end

in_session("DigestInit", MECHANISM)
gives_bytes("Digest", INPUT)
in_session("DigestUpdate", INPUT)
in_session("DigestKey", "CK_ULONG key")
gives_bytes("DigestFinal")

in_session("SignInit", WITH_KEY)
gives_bytes("Sign", INPUT)
in_session("SignUpdate", INPUT)
gives_bytes("SignFinal")
in_session("SignRecoverInit", WITH_KEY)
gives_bytes("SignRecover", INPUT)

in_session("VerifyInit", WITH_KEY)
in_session("Verify", INPUT, SIGNATURE)
in_session("VerifyUpdate", INPUT)
in_session("VerifyFinal", SIGNATURE)
in_session("VerifyRecoverInit", WITH_KEY)
gives_bytes("VerifyRecover", SIGNATURE)

for _, verbs in ipairs { "DigestEncrypt", "DecryptDigest", "SignEncrypt", "DecryptVerify" } do
  gives_bytes(verbs .. "Update", INPUT)
end

makes("GenerateKey", MECHANISM, ATTRIBUTES)
in_session(
  "GenerateKeyPair",
  MECHANISM,
  "struct CK_ATTRIBUTE *public_attributes, CK_ULONG public_count, " .. ATTRIBUTES,
  "CK_ULONG *public_key, CK_ULONG *private_key"
) { out = { "public_key", "private_key" } }
gives_bytes("WrapKey", WITH_KEY .. ", CK_ULONG wrapped_key")
makes("UnwrapKey", WITH_KEY .. ", " .. INPUT, ATTRIBUTES)
makes("DeriveKey", WITH_KEY, ATTRIBUTES)

in_session("SeedRandom", INPUT)
in_session("GenerateRandom", "CK_BYTE *output, CK_ULONG output_size")
in_session("GetFunctionStatus")
in_session("CancelFunction")
call("WaitForSlotEvent", "CK_ULONG flags, CK_ULONG *slot, void *reserved") { out = { "slot" } }
