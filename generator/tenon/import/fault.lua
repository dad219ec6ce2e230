-- Ends an import, or one attempt at it, with a message for the user.

---@class Fault
---@field fault string

---@param message string a format
---@param ... any
return function(message, ...)
  error({ fault = message:format(...) }, 0)
end
