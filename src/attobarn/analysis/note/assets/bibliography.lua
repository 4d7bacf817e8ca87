-- BibTeX entries as references in the style of a physics journal. pandoc's own reader is not used:
-- it drops `collaboration` and `reportNumber`, and it lowers the case of "Higgs" and "TeV".
local common = require "common"
local tex = require "tex"
local M = {}

local function latex(text, key)
  local escaped = text:gsub("\\?([%%&#])", "\\%1")
  local ok, document = pcall(common.read, escaped, "latex+raw_tex")
  local function refuse()
    common.problem("TeX that cannot be printed in the BibTeX entry " .. key, text,
      "Use plain text, with formulas in $...$.")
    return {}
  end
  if not ok then return refuse() end
  return pandoc.utils.blocks_to_inlines(document:walk {
    RawInline = function(raw) return tex.symbol(raw.text) or refuse() end,
    RawBlock = refuse,
    Image = refuse,
    Cite = refuse,
    Span = function(span) return span.content end,
  }.blocks)
end

local function authors(entry)
  if entry.collaboration then
    local name = entry.collaboration
    return name:lower():find("collaboration") and name or name:find("Group") and name
      or name .. " Collaboration"
  end
  local list = entry.author or entry.editor
  if not list then return nil end
  -- Braces protect the commas and the "and" in the name of an organisation.
  list = list:gsub("%b{}", function(group) return group:gsub(",", "\1"):gsub(" ", "\2") end)
  local names = pandoc.List()
  for name in (list .. " and "):gmatch("(.-) and ") do
    local _, commas = name:gsub(",", "")
    names:insert(commas == 1 and name:gsub("^(.-), ?(.*)$", "%2 %1") or name)
  end
  local last = names:remove()
  local text = #names == 0 and last
    or (last == "others" or #names > 4) and names[1] .. " et al."
    or table.concat(names, ", ") .. " and " .. last
  return (text:gsub("\1", ","):gsub("\2", " "))
end

--- One reference, as inlines.
function M.format(key, entry)
  local parts = pandoc.List()
  local function add(text, style)
    if text then parts:insert(style and { style(latex(text, key)) } or latex(text, key)) end
  end
  local function link(prefix, address, text)
    text = text:gsub("[\\{}]", "")
    parts:insert { pandoc.Link(prefix .. text, address .. text) }
  end
  add(authors(entry))
  add(entry.title, pandoc.Emph)
  local year = entry.year or (entry.date or ""):match("%d%d%d%d")
  local where = pandoc.List()
  local function place(text, format) if text then where:insert((format or "%s"):format(text)) end end
  local journal = entry.journal or entry.journaltitle
  place(journal or entry.booktitle or entry.publisher or entry.institution or entry.school)
  place(entry.volume, "\\textbf{%s}")
  place(not journal and (entry.reportnumber or entry.number))
  place(year, #where > 0 and "(%s)" or "%s")
  place(entry.pages)
  add(#where > 0 and table.concat(where, " "))
  add(entry.howpublished)
  add(entry.note)
  local eprint = entry.eprint or entry.arxiv
  if eprint then link("arXiv:", "https://arxiv.org/abs/", eprint:gsub("^ar[Xx]iv: ?", "")) end
  if entry.doi then link("doi:", "https://doi.org/", entry.doi:match("10%..*") or entry.doi) end
  if entry.url then link("", "", entry.url) end
  if #parts == 0 then
    common.problem("An empty BibTeX entry", key, "Give its author, title and year.")
  end
  local inlines = pandoc.Inlines {}
  for index, part in ipairs(parts) do
    inlines:extend(part)
    if index < #parts then inlines:extend { pandoc.Str(","), pandoc.Space() } end
  end
  if not pandoc.utils.stringify(inlines):find("%.$") then inlines:insert(pandoc.Str(".")) end
  return inlines
end

return M
