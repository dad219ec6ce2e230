family "flagcx_device" {
  doc = "How FlagCX reaches a device runtime: memory, streams, events and launches.",
  host = "FlagCX",
  table = "struct flagcxDeviceAdaptor_v{N}",
  symbol = "flagcxDeviceAdaptorPlugin_v{N}",
  required = true,
  result = {
    type = "flagcxResult_t",
    ok = "flagcxSuccess",
    unsupported = "flagcxNotSupported",
    out_of_range = "flagcxInvalidArgument",
  },
}

-- stylua: ignore
enum "flagcxResult_t" {
  "flagcxSuccess", "flagcxUnhandledDeviceError", "flagcxSystemError", "flagcxInternalError",
  "flagcxInvalidArgument", "flagcxInvalidUsage", "flagcxRemoteError", "flagcxInProgress",
  "flagcxUnhandledCCLError", "flagcxNotSupported", "flagcxNumResults",
}
enum "flagcxMemcpyType_t" {
  "flagcxMemcpyHostToDevice",
  "flagcxMemcpyDeviceToHost",
  "flagcxMemcpyDeviceToDevice",
}
enum "flagcxMemType_t" { "flagcxMemHost", "flagcxMemDevice", "flagcxMemManaged" }
enum "flagcxEventType_t" { "flagcxEventDefault", "flagcxEventDisableTiming" }

typedef "struct flagcxStream *flagcxStream_t" {
  doc = "The plugin defines it, with the runtime's own stream as its first member.",
}
typedef "struct flagcxEvent *flagcxEvent_t"
typedef "struct flagcxIpcMemHandle *flagcxIpcMemHandle_t" {
  doc = "64 bytes that go to another process: no pointers, and never all zeros.",
}
typedef "void (*flagcxLaunchFunc_t)(flagcxStream_t, void *)"

struct "struct flagcxDevProps" {
  field "char name[256]",
  field "int pciBusId",
  field "int pciDeviceId",
  field "int pciDomainId",
}

constant "FLAGCX_DEVICE_ADAPTOR_PLUGIN_VERSION = 1"
constant "FLAGCX_DEVICE_ADAPTOR_PLUGIN_SYMBOL_V1 = flagcxDeviceAdaptorPlugin_v1"

verbatim [[
/* FlagCX's own names for its longest table. */
#define flagcxDeviceAdaptor_latest flagcxDeviceAdaptor_v4
#define flagcxDeviceAdaptor flagcxDeviceAdaptor_latest

/* Later versions only append, so v1 is the start of each. Their other slots become NULL. */
static inline void flagcxDeviceAdaptorUpgradeV1(const struct flagcxDeviceAdaptor_v1 *src,
                                                struct flagcxDeviceAdaptor_latest *dst)
{
    __builtin_memcpy(dst, src, sizeof *src);
    __builtin_memset((char *)dst + sizeof *src, 0, sizeof *dst - sizeof *src);
}
]]
