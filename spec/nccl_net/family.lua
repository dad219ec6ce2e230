family "nccl_net" {
  doc = "The network transport of NCCL and RCCL: one-way connections that carry messages in order.",
  host = "NCCL",
  files = { ["libnccl-net"] = "NCCL", ["librccl-net"] = "RCCL" },
  variable = "NCCL_NET_PLUGIN",
  table = "ncclNet_v{N}_t",
  symbol = "ncclNetPlugin_v{N}",
  required = true,
  result = {
    type = "ncclResult_t",
    ok = "ncclSuccess",
    unsupported = "ncclInvalidArgument",
    out_of_range = "ncclInternalError",
  },
}

-- stylua: ignore start
enum "ncclResult_t" {
  "ncclSuccess", "ncclUnhandledCudaError", "ncclSystemError", "ncclInternalError",
  "ncclInvalidArgument", "ncclInvalidUsage", "ncclRemoteError", "ncclInProgress", "ncclTimeout",
}

enum "ncclDebugLogLevel" {
  doc = "Not in order of severity: ATTN, which older hosts do not know, lies between WARN and INFO.",
  "NCCL_LOG_NONE", "NCCL_LOG_VERSION", "NCCL_LOG_WARN", "NCCL_LOG_INFO", "NCCL_LOG_ABORT",
  "NCCL_LOG_TRACE", "NCCL_LOG_ATTN",
}

enum "ncclDebugLogSubSys" {
  doc = "The logger's flags.",
  "NCCL_INIT = 1", "NCCL_COLL = 2", "NCCL_P2P = 4", "NCCL_SHM = 8", "NCCL_NET = 0x10",
  "NCCL_GRAPH = 0x20", "NCCL_TUNING = 0x40", "NCCL_ENV = 0x80", "NCCL_ALLOC = 0x100",
  "NCCL_CALL = 0x200", "NCCL_PROXY = 0x400", "NCCL_NVLS = 0x800", "NCCL_BOOTSTRAP = 0x1000",
  "NCCL_REG = 0x2000", "NCCL_PROFILE = 0x4000", "NCCL_RAS = 0x8000", "NCCL_DESTROY = 0x10000",
  "NCCL_ALLOC_HOST = 0x20000", "NCCL_ALL = ~0",
}

enum "ncclNetDeviceType" {
  doc = "How the GPU takes part in a transfer.",
  "NCCL_NET_DEVICE_HOST", "NCCL_NET_DEVICE_UNPACK", "NCCL_NET_DEVICE_GIN_PROXY",
  "NCCL_NET_DEVICE_GIN_GDAKI", "NCCL_NET_DEVICE_GIN_GPI",
}
-- stylua: ignore end

typedef [[void (*ncclDebugLogger_t)(ncclDebugLogLevel level, unsigned long flags, const char *file,
                                    int line, const char *fmt, ...)]]

constant "NCCL_PTR_HOST = 1" { doc = "Kinds of memory, as a mask." }
constant "NCCL_PTR_CUDA = 2"
constant "NCCL_NET_HANDLE_MAXSIZE = 128" { doc = "The room that listen has for its handle." }
constant "NCCL_NET_HANDLE_MAXSIZE_V4 = 64"
constant "NCCL_NET_HANDLE_MAXSIZE_V3 = 64"
constant "NCCL_NET_MAX_REQUESTS = 32" { doc = "The requests that one comm must hold." }
constant "NCCL_NET_MAX_REQUESTS_V3 = 16"
