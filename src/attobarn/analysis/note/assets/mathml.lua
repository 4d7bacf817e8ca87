-- Writes job.json's formulas as MathML, or as "" where one is not understood. Run by `pandoc lua`.
local common = require "common"
local tex = require "tex"

local drawn = pandoc.json.encode(pandoc.List(common.job.formulas):map(function(formula)
  local math = pandoc.Math(formula.display and "DisplayMath" or "InlineMath", tex.expand(formula.text))
  local _, html = pandoc.log.silence(function()
    return pandoc.write(pandoc.Pandoc { pandoc.Plain { math } }, "html", { html_math_method = "mathml", wrap_text = "none" })
  end)
  return ((html:match("^<math .*</math>") or ""):gsub("<annotation .-</annotation>", ""))
end))
local file = assert(io.open("mathml.json", "w"))
assert(file:write(drawn))
assert(file:close())
