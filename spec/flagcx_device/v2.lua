version { doc = "The _latest table in the making of FlagCX 0.12.0.", symbol = false }

slot "flagcxResult_t hostRegister(void *ptr, size_t size)" {
  doc = "Pins and maps host memory, so that hostGetDevicePointer works on it.",
  required = false,
  missing = "null",
}
slot "flagcxResult_t hostUnregister(void *ptr)" { required = false, missing = "null" }
