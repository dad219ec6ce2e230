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

---@class tenon.Communicator
---@field within? string the struct that holds the facts: a parameter, then fields or arms, with dots
---@field id? string the number that is the same on all of its ranks
---@field rank? string this rank's place in it
---@field size? string how many ranks it has

---The handle that this slot creates stands for a communicator.
---@param slot string
---@return fun(attributes: tenon.Communicator)
function communicator(slot) end

---@class tenon.Operation
---@field within? string the struct that holds the facts: a parameter, then fields or arms, with dots
---@field id? string of the communicator, for versions that give it only here
---@field rank? string likewise
---@field operation string its name, or a value of an enum
---@field count? string of elements
---@field type? string their type: a name, or a value of an enum
---@field type_prefix? string what a report leaves off that name
---@field early? boolean the call only announces what a later one starts
---@field replayed? string not zero if it is captured for replays, which not all ranks report

---@class tenon.Collective: tenon.Operation
---@field number? string the host's count of collectives of this operation
---@field root? string

---This slot starts a collective on the communicator that it takes.
---@param slot string
---@return fun(attributes: tenon.Collective)
function collective(slot) end

---@class tenon.Transfer: tenon.Operation
---@field peer? string the other rank
---@field send? string the name of the operation that sends; any other receives

---This slot starts a send or a receive on the communicator that it takes.
---@param slot string
---@return fun(attributes: tenon.Transfer)
function transfer(slot) end

---@class tenon.Poll
---@field done? string the output that says whether the request has finished
---@field busy? tenon.Expression or else the result that says that it has not
---@field bytes? string the output that counts the bytes moved
---@field ignore? string[] parameters that are neither tracked nor checked

---A slot that hosts call over and over.
---@param slot string
---@return fun(attributes: tenon.Poll)
function poll(slot) end
