---@meta
-- The words of contract.lua, for lua-language-server. docs/contracts.md has their rules.

---@class tenon.Kind
---@field [integer] string the names of the parameters, or of the types, that carry it
---@field created_by? string[] the slots that make one
---@field closed_by? string[] the slots that end one
---@field cancels? boolean closing one cancels its open requests, which is no fault
---@field loose? boolean some come from elsewhere, so an unknown or unfinished one is no fault
---@field lasting? boolean one that is still open at exit is no fault

---A kind of object that the plugin makes and the host hands back.
---@param name string
---@return fun(attributes: tenon.Kind)
function handle(name) end

---A kind of operation that a `poll` finishes.
---@param name string
---@return fun(attributes: tenon.Kind)
function request(name) end

---@class tenon.Results
---@field [integer] string

---The constants that name the values of a result that is no enum.
---@param names tenon.Results
function results(names) end

---@class tenon.Shown
---@field [integer] string

---The strings and arrays that a trace may hold: parameters, their types, or fields of structs.
---@param names tenon.Shown
function show(names) end

---@class tenon.Fact
---@field from table<string, tenon.Expression> the value from each version on, as in { v1 = "8" }

---A number that differs between versions, which a suite reads as FACT(name).
---@param name string
---@return fun(attributes: tenon.Fact)
function fact(name) end

---@class tenon.Call
---@field bytes? string the parameter that counts the bytes that it moves
---@field sends? string the same, for bytes that go to the peer
---@field receives? string the same, for bytes that come from it
---@field retry? string the output that is zero when the host has to call again
---@field busy? tenon.Expression the result that means the same
---@field offers? table<string, tenon.Expression> the buffer that gets a connection's name, with its size
---@field joins? table<string, tenon.Expression> the buffer that holds a peer's such name, with its size
---@field optional? string[] outputs that the plugin may leave unwritten
---@field ignore? string[] parameters that are neither tracked nor checked
---@field callbacks? table<string, string> parameters that point to a struct of callbacks, with its type

---What a slot or a callback does with its arguments.
---@param slot string
---@return fun(attributes: tenon.Call)
function call(slot) end

---@class tenon.Poll
---@field done? string the output that says whether the request has finished
---@field busy? tenon.Expression or else the result that says that it has not
---@field bytes? string the output that counts the bytes moved
---@field ignore? string[] parameters that are neither tracked nor checked

---A slot that hosts call over and over.
---@param slot string
---@return fun(attributes: tenon.Poll)
function poll(slot) end
