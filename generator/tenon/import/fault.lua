-- Ends an import, or one attempt at it, with a message for the user.

---@class Fault
---@field fault string
---@field is_rejection? boolean the compiler does not accept the header
---@field definition? Definition the one that cannot be described

---@param message string a format
---@param ... any
return function(message, ...)
  error({ fault = message:format(...) }, 0)
end
