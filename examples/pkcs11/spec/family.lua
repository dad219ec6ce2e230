family "pkcs11" {
  doc = "PKCS#11, the interface of smart cards and hardware security modules.",
  table = "CK_FUNCTION_LIST",
  entry = "CK_RV C_GetFunctionList(const CK_FUNCTION_LIST **list)",
  result = { type = "CK_RV", ok = "CKR_OK" },
}

typedef "unsigned long CK_RV"
typedef "unsigned long CK_ULONG"
typedef "unsigned char CK_BYTE"

constant "CKR_OK = 0"
constant "CKR_GENERAL_ERROR = 0x5"
constant "CKR_ATTRIBUTE_SENSITIVE = 0x11"
constant "CKR_ATTRIBUTE_TYPE_INVALID = 0x12"
constant "CKR_DEVICE_ERROR = 0x30"
constant "CKR_DEVICE_REMOVED = 0x32"
constant "CKR_PIN_INCORRECT = 0xa0"
constant "CKR_BUFFER_TOO_SMALL = 0x150"
