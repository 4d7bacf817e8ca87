-- The TeX that particle physicists write, reduced to the TeX that pandoc converts.
local common = require "common"
local M = {}

local MACROS = {
  pt = [[p_{\mathrm{T}}]], pT = [[p_{\mathrm{T}}]], ET = [[E_{\mathrm{T}}]],
  HT = [[H_{\mathrm{T}}]], mT = [[m_{\mathrm{T}}]], kt = [[k_{t}]],
  met = [[E_{\mathrm{T}}^{\mathrm{miss}}]], MET = [[E_{\mathrm{T}}^{\mathrm{miss}}]],
  ptmiss = [[p_{\mathrm{T}}^{\mathrm{miss}}]], ttbar = [[t\bar{t}]], bbbar = [[b\bar{b}]],
  qqbar = [[q\bar{q}]], sqrts = [[\sqrt{s}]], alphas = [[\alpha_{\mathrm{s}}]],
  CLs = [[\mathrm{CL}_{\mathrm{s}}]], lumi = [[\mathcal{L}]], degree = [[{}^{\circ}]],
  stat = [[\,(\mathrm{stat})]], syst = [[\,(\mathrm{syst})]],
  slashed = [[\cancel]], hbox = [[\text]], textnormal = [[\text]], textsc = [[\text]],
  ensuremath = "", xspace = "", nonumber = "", notag = "",
}
local UNITS = {
  ifb = [[\mathrm{fb}^{-1}]], fbinv = [[\mathrm{fb}^{-1}]], invfb = [[\mathrm{fb}^{-1}]],
  ipb = [[\mathrm{pb}^{-1}]], pbinv = [[\mathrm{pb}^{-1}]], invpb = [[\mathrm{pb}^{-1}]],
}
for unit in ("eV keV MeV GeV TeV ab fb pb nb mb"):gmatch("%a+") do
  UNITS[unit] = "\\mathrm{" .. unit .. "}"
  UNITS[unit:lower()] = UNITS[unit]
end
local SWITCHES = { rm = 1, bf = 1, it = 1, cal = 1, sf = 1, tt = 1 }

--- `{\rm x}` becomes `{\mathrm{x}}`: a switch lasts to the end of its group.
local function expand_switches(tex)
  for start, name, after in tex:gmatch("()\\(%a+)%s*()") do
    if SWITCHES[name] then
      local rest = tex:sub(after)
      local scope = ("{" .. rest .. "}"):match("^%b{}") or "{}"
      return tex:sub(1, start - 1) .. "\\math" .. name .. expand_switches(scope .. rest:sub(#scope - 1))
    end
  end
  return tex
end

function M.expand(tex)
  tex = tex:gsub("([%d}])%s*\\(%a+)", function(before, name)
    return UNITS[name] and before .. "\\,\\" .. name
  end)
  tex = tex:gsub("\\(%a+)", function(name)
    local meaning = MACROS[name] or UNITS[name]
    return meaning and meaning .. " "
  end)
  tex = tex:gsub("\\begin{cases}.-\\end{cases}", function(rows) return (rows:gsub("&", "&\\quad ")) end)
  tex = tex:gsub("\\not%s*{", "\\cancel{")
  -- As text, 1{,}234 gets no space after its comma.
  tex = tex:gsub("(%d){,}(%d)", "%1\1%2"):gsub("%d+\1[%d\1]+", "\\text{%0}"):gsub("\1", ",")
  return expand_switches(tex)
end

--- A symbol or unit such as `\GeV` written outside math, as math; nil for any other TeX.
function M.symbol(tex)
  local name, space = tex:gsub("{}$", ""):match("^\\(%a+)(%s*)$")
  if UNITS[name] or (MACROS[name] or ""):find("[{}]") then
    return { pandoc.Math("InlineMath", "\\" .. name), space ~= "" and pandoc.Space() or nil }
  end
end

local converted = {}

--- A formula as Typst code, with its dollar signs.
function M.typst(math)
  local key = math.mathtype .. math.text
  if converted[key] then return converted[key] end
  local formula = pandoc.Pandoc { pandoc.Plain { pandoc.Math(math.mathtype, M.expand(math.text)) } }
  local warnings, code = pandoc.log.silence(function()
    return pandoc.write(formula, "typst", { wrap_text = "none" })
  end)
  local bare = math.text:gsub("\\[\\%%]", "")
  if #warnings > 0 then
    local reason = common.message(warnings[1]):match("unexpected [^\n]*") or "not understood"
    common.problem("Math that cannot be converted (" .. reason .. ")", math.text,
      "Use standard LaTeX math, with balanced braces and no macros from packages.")
  elseif bare:find("%%") then
    common.problem("A % hides the rest of this formula", math.text, "Write \\%.")
  elseif bare:find("\\label%A") or bare:find("\\tag%A") then
    common.problem("\\label and \\tag have no effect", math.text, "Write $$...$$ {#eq:name}.")
  end
  converted[key] = code:gsub("%s+$", "")
  return converted[key]
end

--- Whether a formula can be converted. This records no problem.
function M.is_sound(math)
  local before = #common.problems
  M.typst(math)
  converted[math.mathtype .. math.text] = nil
  return #common.problems == before or not common.problems:remove()
end

return M
