-- Each part of a note as Typst: calls to the functions in template.typ. to_latex.lua has the same.
local common = require "common"
local tex = require "tex"
local M = {}

local function raw(code) return pandoc.RawInline("typst", code) end

local function code(line) return pandoc.Blocks { pandoc.RawBlock("typst", line) } end

local function quoted(text) return '"' .. text:gsub('[\\"]', "\\%0"):gsub("%c", " ") .. '"' end

--- A content argument. The empty code keeps a leading "- " or "1. " from starting a list.
local function content(inlines) return pandoc.Inlines { raw("[#{};") } .. inlines .. { raw("]") } end

local function label(id) return id == "" and "none" or "label(" .. quoted(id) .. ")" end

function M.page_break() return code("#pagebreak(weak: true)") end

function M.listing(lines, is_diff)
  return code(("#listing(%s, (%s,))"):format(is_diff, table.concat(lines:map(quoted), ",\n")))
end

--- A word joiner keeps a power, as in pb$^{-1}$, on the line of its base.
function M.math(math) return raw((math.text:find("^[_^]") and "\u{2060}" or "") .. tex.typst(math)) end

function M.code(text) return raw("#raw(" .. quoted(text) .. ");") end

function M.link(address, inlines)
  return { raw("#link(" .. quoted(address) .. ")") } .. content(inlines) .. { raw(";") }
end

function M.formula(id, math) return raw(("#formula(%s, %s);"):format(label(id), tex.typst(math))) end

function M.plots(plots)
  local inlines = pandoc.Inlines { raw("#plots(") }
  for _, plot in ipairs(plots) do
    inlines:insert(raw(("(%s, %s, "):format(label(plot.id), quoted(plot.file))))
    inlines:extend(content(plot.caption) .. { raw("),") })
  end
  return pandoc.Para(inlines .. { raw(")") })
end

function M.table(id, caption, headed, columns, rows)
  local specs = columns:map(function(column)
    local wholes = {}
    for row = 1, #rows do
      wholes[row] = column.wholes[row] and quoted(column.wholes[row]) .. "," or "none,"
    end
    -- Numbers that line up on their points have no straight edge for the heading to follow.
    local align = next(column.wholes) and column.fractions and "center" or column.align
    return ("(align: %s, wraps: %s, wholes: (%s)),"):format(align, column.wraps, table.concat(wholes))
  end)
  local inlines = pandoc.Inlines { raw(("#data-table(%s, (%s), %s, "):format(label(id), table.concat(specs), headed)) }
  inlines:extend(#caption > 0 and content(caption) or { raw("none") })
  for _, row in ipairs(rows) do
    for _, cell in ipairs(row) do inlines:extend({ raw(",\n") } .. content(cell)) end
  end
  return pandoc.Para(inlines .. { raw(")") })
end

function M.section(id, level, numbered, words)
  local head = ("#section(%s, %d, %s, "):format(label(id), level, numbered)
  return pandoc.Para({ raw(head) } .. content(words) .. { raw(")") })
end

function M.ref(id, named)
  return raw(("#ref(%s%s);"):format(label(id), named and ", supplement: none" or ""))
end

function M.cite(works)
  local inlines = pandoc.Inlines { pandoc.Str("[") }
  for index, work in ipairs(works) do
    if index > 1 then inlines:insert(pandoc.Str(",\u{a0}")) end
    inlines:extend(common.with_affixes(work.citation, raw(("#cited(%d);"):format(work.number))))
  end
  return inlines .. { pandoc.Str("]") }
end

--- `parts` holds the title, abstract, body and closing as blocks, and the works that are cited.
function M.write(parts, finish)
  local list = pandoc.Inlines { raw("#reference-list(") }
  for _, work in ipairs(parts.works) do
    local mark = ("#standing(%s, %s);"):format(work.resolved, quoted(work.remark))
    list:extend(content(work.text .. { pandoc.Space(), raw(mark) }) .. { raw(",\n") })
  end
  local note = finish(code('#import "template.typ": *\n#show: note.with(' .. quoted(parts.plain_title) .. ", [")
    .. parts.title .. code("], [") .. parts.abstract .. code("])") .. parts.body
    .. { pandoc.Para(list .. { raw(")") }) } .. code("#show: appendices") .. parts.closing)
  return "note.typ", pandoc.write(pandoc.Pandoc(note), "typst", { wrap_text = "none" })
end

return M
