family "flagcx_net" {
  doc = "How FlagCX moves bytes between machines. It descends from NCCL's net interface.",
  host = "FlagCX",
  imports = { "flagcx_device" },
  table = "struct flagcxNetAdaptor_v{N}",
  symbol = "flagcxNetAdaptorPlugin_v{N}",
  required = true,
  result = {
    type = "flagcxResult_t",
    ok = "flagcxSuccess",
    unsupported = "flagcxNotSupported",
    out_of_range = "flagcxInvalidArgument",
  },
}

constant "FLAGCX_NET_HANDLE_MAXSIZE = 128"
constant "FLAGCX_NET_HANDLE_USABLE = 56" {
  doc = "Not FlagCX's name. For sends it allocates 64 bytes of a handle, and overwrites the last 8.",
}
constant "FLAGCX_NET_MAX_REQUESTS = 32"
constant "FLAGCX_PTR_HOST = 1"
constant "FLAGCX_PTR_CUDA = 2" { doc = "Any vendor's device memory." }
constant "FLAGCX_PTR_DMABUF = 4"

enum "flagcxNetMrFlag_t" { "FLAGCX_NET_MR_FLAG_NONE", "FLAGCX_NET_MR_FLAG_FORCE_SO" }
enum "flagcxNetDeviceType" { "FLAGCX_NET_DEVICE_HOST", "FLAGCX_NET_DEVICE_UNPACK" }

struct "flagcxNetProperties_v1_t" {
  field "char *name",
  field "char *pciPath" { doc = "The device's folder in sysfs, or NULL if it is virtual." },
  field "uint64_t guid" { doc = "Equal for the ports of one chip." },
  field "int ptrSupport" { doc = "FLAGCX_PTR bits. Without the device's, FlagCX stages its data." },
  field "int regIsGlobal" { doc = "A registration serves every comm of the device." },
  field "int speed" { doc = "Mbit/s." },
  field "int port",
  field "float latency" { doc = "Microseconds." },
  field "int maxComms",
  field "int maxRecvs",
  field "flagcxNetDeviceType netDeviceType",
  field "int netDeviceVersion",
}
typedef "flagcxNetProperties_v1_t flagcxNetProperties_t"

verbatim [[
/* FlagCX's own names for its longest table. */
#define flagcxNetAdaptor_latest flagcxNetAdaptor_v3
#define flagcxNetAdaptor flagcxNetAdaptor_latest
]]
