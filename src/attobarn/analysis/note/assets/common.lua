-- The list of problems, and the few ways in which the other modules read and write text.
local M = { problems = pandoc.List() }

--- Record a problem: what is wrong, the offending text, and the cure.
function M.problem(what, text, cure)
  text = text:gsub("%s+", " "):gsub(" $", "")
  if pandoc.text.len(text) > 200 then text = pandoc.text.sub(text, 1, 200) .. "..." end
  local line = ("- %s: %s\n  %s"):format(what, text, cure)
  if not M.problems:includes(line) then M.problems:insert(line) end
end

--- Parse text with no access to files, and return pandoc's warnings too.
function M.read(text, format)
  local warnings, document = pandoc.log.silence(function()
    return pandoc.read(text, format, nil, {})
  end)
  return document, warnings
end

--- The text of one of pandoc's warnings.
function M.message(warning) return pandoc.json.decode(pandoc.json.encode(warning), false).pretty end

function M.raw(code) return pandoc.RawInline("typst", code) end

function M.quoted(text) return '"' .. text:gsub('[\\"]', "\\%0"):gsub("%c", " ") .. '"' end

--- A Typst content argument. The empty code keeps a leading "- " or "1. " from starting a list.
function M.content(inlines)
  return pandoc.Inlines { M.raw("[#{};") } .. inlines .. { M.raw("]") }
end

return M
