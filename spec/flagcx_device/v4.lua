version { doc = "The _latest table after FlagCX 0.13.0.", symbol = false }

slot "flagcxResult_t getLastError(void)" {
  doc = "Reads and clears the runtime's pending error.",
  required = false,
  stub = "succeed",
  missing = "null",
}
