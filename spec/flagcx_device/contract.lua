-- Memory is not tracked: applications also allocate and free it behind the table's back.
handle "stream" { "flagcxStream_t", closed_by = { "streamDestroy", "streamFree" } }
handle "event" { "flagcxEvent_t", closed_by = { "eventDestroy" } }
handle "IPC handle" { "flagcxIpcMemHandle_t", closed_by = { "ipcMemHandleFree" } }

-- It is given a copy of another process's handle.
call "ipcMemHandleOpen" { ignore = { "handle" } }

call "deviceMemcpy" { bytes = "size" }
call "deviceMemset" { bytes = "size" }
poll "streamQuery" { busy = "flagcxInProgress" }
poll "eventQuery" { busy = "flagcxInProgress" }
poll "eventElapsedTime" { busy = "flagcxInProgress" }

show { "vendor", "pciBusId", "name", "localDeviceOrdinals" }
