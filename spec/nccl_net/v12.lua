version { first_host = "2.30.3" }

constant "NCCL_NET_MAX_DEVS_PER_NIC_V12 = 8"
constant "NCCL_NET_ID_UNDEF = -1"

struct "ncclNetVDeviceProps_v{N}_t" { field "int devs[NCCL_NET_MAX_DEVS_PER_NIC_V12]" }

struct "ncclNetProperties_v{N}_t" {
  field "int16_t railId" { doc = "The device's place in the fabric.", default = "NCCL_NET_ID_UNDEF" },
  field "int16_t planeId" { default = "NCCL_NET_ID_UNDEF" },
}
