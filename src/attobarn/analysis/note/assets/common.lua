-- The list of problems, and the few ways in which the other modules read and write text.
local M = { problems = pandoc.List(), job = pandoc.json.decode(io.open("job.json"):read("a"), false) }

-- For LaTeX, one character from here on stands for each of `job.macros`.
local FIRST_MARK, MARK = 0xF0000, "\243[\176-\191][\128-\191][\128-\191]"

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

--- About what these inlines print, as one string.
function M.printed(inlines)
  return (pandoc.utils.stringify(inlines):gsub(MARK, function(mark)
    local macro = (M.job.macros or {})[utf8.codepoint(mark) - FIRST_MARK + 1]
    return macro and macro:gsub("%$", "")
  end))
end

--- A table from the code has its mark at the start of its first cell.
function M.take_table_mark(cell)
  local mark = cell[1] and cell[1].t == "Str" and cell[1].text:match("^" .. MARK)
  if mark and M.printed { pandoc.Str(mark) } == "" then
    cell[1] = pandoc.Str(cell[1].text:sub(#mark + 1))
    return mark
  end
end

function M.with_affixes(citation, inline)
  local inlines = citation.prefix:clone()
  if #inlines > 0 then inlines:insert(pandoc.Space()) end
  inlines:insert(inline)
  if citation.suffix[1] and pandoc.utils.stringify(citation.suffix):find("^[%w(]") then
    inlines:insert(pandoc.Space())
  end
  return inlines .. citation.suffix
end

return M
