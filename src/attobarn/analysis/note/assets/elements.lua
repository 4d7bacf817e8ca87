-- Headings, equations, figures and tables, as calls to the functions in template.typ.
local common = require "common"
local references = require "references"
local tex = require "tex"
local raw, content, stringify = common.raw, common.content, pandoc.utils.stringify
local M = {}

-- A column with a cell longer than this many characters may wrap.
local PROSE_LENGTH = 28

local function is_space(inline)
  return inline and (inline.t == "Space" or inline.t == "SoftBreak" or inline.t == "LineBreak")
end

local function label_in(inline)
  return (inline and inline.t == "Str" and inline.text or ""):match("^{#([^}]+)}(.*)")
end

local function equations(inlines)
  for index, inline in ipairs(inlines) do
    if inline.t == "Math" and inline.mathtype == "DisplayMath" then
      local at = is_space(inlines[index + 1]) and index + 2 or index + 1
      local id, rest = label_in(inlines[at])
      if id then inlines[at] = pandoc.Str(rest) end
      inlines[index] = raw(("#formula(%s, %s);"):format(references.label(id or "", "eq"), tex.typst(inline)))
    end
  end
  return inlines
end

local function plot(image, figures)
  local file = figures[image.src:gsub("^%./", ""):match("^figures/(.+)%.p[nd][gf]$")]
  if not file then
    common.problem("No such figure", image.src, "Name a saved figure, as figures/NAME.png.")
  elseif #image.caption == 0 then
    common.problem("A figure has no caption", image.src, "Write ![Caption.](figures/NAME.png).")
  end
  local head = ("(%s, %s, "):format(references.label(image.identifier, "fig"), common.quoted(file or ""))
  return { raw(head) } .. content(image.caption) .. { raw("),") }
end

--- Takes images out of their paragraphs; those that follow each other go into one `plots` call.
local function gather_plots(blocks, figures)
  local result, text, plots = pandoc.Blocks {}, pandoc.Inlines {}, pandoc.Inlines {}
  local function flush()
    if #plots > 0 then result:insert(pandoc.Para({ raw("#plots(") } .. plots .. { raw(")") })) end
    if #text > 0 then result:insert(pandoc.Para(text)) end
    text, plots = pandoc.Inlines {}, pandoc.Inlines {}
  end
  for _, block in ipairs(blocks) do
    if block.t == "Para" and block.content:find_if(function(it) return it.t == "Image" end) then
      for _, inline in ipairs(block.content) do
        if inline.t == "Image" then
          if #text > 0 then flush() end
          plots:extend(plot(inline, figures))
        elseif #text > 0 or not is_space(inline) then
          text:insert(inline)
        end
      end
      if #text > 0 then flush() end
    else
      flush()
      result:insert(block)
    end
  end
  flush()
  return result
end

local function data_table(element)
  local caption, id = pandoc.utils.blocks_to_inlines(element.caption.long), element.identifier
  if select(2, label_in(caption[#caption])) == "" then id = label_in(caption:remove()) end
  if id ~= "" and #caption == 0 then
    common.problem("A table has no caption", "{#" .. id .. "}", "Write Table: Caption. {#tbl:name}")
  end
  local rows = element.head.rows:clone()
  for _, body in ipairs(element.bodies) do rows:extend(body.body) end
  rows:extend(element.foot.rows)
  local cells, wraps, columns = pandoc.Inlines {}, {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row.cells) do
      local inlines = pandoc.utils.blocks_to_inlines(cell.contents)
      local words = stringify(inlines:walk { Math = function() return pandoc.Str("xxxx") end })
      wraps[column] = wraps[column] or pandoc.text.len(words) > PROSE_LENGTH
      cells:extend(content(inlines))
      cells:insert(raw(",\n"))
    end
  end
  for column, spec in ipairs(element.colspecs) do
    local align = ({ AlignRight = "right", AlignCenter = "center" })[spec[1]] or "left"
    columns[column] = ("(align: %s, wraps: %s),"):format(align, wraps[column] or false)
  end
  local head = ("#data-table(%s, (%s), %s, "):format(
    references.label(id, "tbl"), table.concat(columns), #element.head.rows > 0)
  caption = #caption > 0 and content(caption) or pandoc.Inlines { raw("none") }
  return pandoc.Para({ raw(head) } .. caption .. { raw(",\n") } .. cells .. { raw(")") })
end

--- A filter for headings. The highest level in use becomes the first, and typed numbers go.
local function headings(blocks)
  local top, counts = 6, {}
  blocks:walk { Header = function(header) top = math.min(top, header.level) end }
  return function(header)
    local level, id, words = header.level - top + 1, header.identifier, header.content
    local numbered = id ~= "" or not header.classes:includes("unnumbered")
    if numbered then
      for index = 1, 6 do
        counts[index] = index <= level and (counts[index] or 0) + (index == level and 1 or 0) or nil
      end
    end
    local first = #words > 2 and words[1].t == "Str" and words[1].text or ""
    if first:match("^%d[%d.]*%.$") or first == table.concat(counts, ".") and first ~= "" then
      words = pandoc.Inlines { table.unpack(words, 3) }
    end
    local label = id:match("^sec:") and references.label(id, "sec") or "none"
    return pandoc.Para({ raw(("#section(%s, %d, %s, "):format(label, level, numbered)) }
      .. content(words) .. { raw(")") })
  end
end

function M.convert(blocks, figures)
  return blocks
    :walk { Inlines = equations }
    :walk { Blocks = function(list) return gather_plots(list, figures) end }
    :walk { Table = data_table, Header = headings(blocks) }
end

return M
