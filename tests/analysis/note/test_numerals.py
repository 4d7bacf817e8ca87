"""Sentences from analysis notes, on both sides of the rule."""

import random

import pytest

from attobarn.analysis.note.markup import SLOT
from attobarn.analysis.note.numerals import doubtful_numbers, numerals, typed_numbers

# ◆ stands for a placeholder.
ALLOWED = r"""
The bars are 68% Poisson intervals, and the ends lie where $\Delta \ln L = 0.5$.
With 10% of the luminosity it is fully (100%) correlated. The random seed is 12345.
One event can have two candidates.
See Section 3.2, Figure 14, Table 12, Eq. (12) and Appendix B.1.
Sections 3.1, 3.2 and 4.11 describe it; see also Figs. 11–13 and §2.3.
Phase 4a gives expected results, and phases 4b and 4c the observed ones.
## 3.2 Event selection {#sec:selection-12}
The data were recorded in 2011 and 2012 (Run2011A, 2012B), in Run 1 of the LHC.
The 2011 dimuon sample, the 2011–2012 data and the 2011-12 run.
It was announced on 14 July 2012, or July 14, 2012, that is 2012-07-14.
The columns pt1, eta2, Q1*Q2 and `HLT_Mu17_Mu8` are used.
The 4l, 4ℓ, 4mu, 4e, 2e2mu, 2mu2e and 2e2μ final states, and 3P1F and 2P2F regions.
$H \to ZZ^* \to 4\ell$ in the $4\mu$, $4e$, $2e2\mu$ and $2\mathrm{e}2\mu$ channels.
$m_{4\ell}$, $m_{12}$, $m_{34}$, $m_{Z_1}$, $p_{T,1}$, $\Delta m^2_{21}$ and $\theta_{13}$.
Commitments C12, [D1] and [A13] hold, as does finding B11.
The CL_s method, or $\mathrm{CL}_s$, excludes where $\mathrm{CL}_s < 0.05$.
See arXiv:1007.1727, hep-ex/9902006, doi:10.1140/epjc/s10052-011-1554-0 and record 5200.
Phys. Lett. B 716 (2012) 30, Eur. Phys. J. C 71, 1554 (2011), and CMS-HIG-13-002.
It is at <https://opendata.cern.ch/record/545> under CC BY 4.0.
Pythia 8, Pythia 8.312, Geant4, NNPDF3.1, pyhf 0.7.6, Python 3.12 and v1.2.3.
The files `data/4mu_2012.csv`, zprime_500GeV.root and 2e2mu_2011.csv, with SHA-256 hashes.
![The fit.](figures/mass_91.png){#fig:mass-125 width=80%}
![The fit.](figures/fit.png){width=0.8in}
As in [@cowan2011; @CMS:2012qbp, p. 12] and @fig:m4l-125.[^12]
We minimise $-2 \ln L$ and test $\mu = 0$ against $\mu = 1$.
$q_0 = -2\ln\lambda(0)$, $Z = \sqrt{q_0}$ and $Z = \Phi^{-1}(1 - p)$.
$$Z = \sqrt{2\left[(s+b)\ln(1+s/b) - s\right]}$$ {#eq:asimov}
$\frac{1}{\sigma\sqrt{2\pi}} e^{-\frac{(x-\mu)^2}{2\sigma^2}}$ and $\frac12$, $\frac{1}{2}$, 1/2, ½.
$m^2 = 2 p_{T1} p_{T2} (\cosh\Delta\eta - \cos\Delta\phi)$
$\sqrt{1 - 4 m^2/s}$, $2 m_\mu$, $2 s + b$, $a^2 + 2ab$ and $4\sigma^2$.
$\chi^2/\mathrm{ndf}$, χ², H₀, fb⁻¹, fb$^{-1}$, GeV$^2$, GeV/$c^2$, 1/GeV and $\log_{10} x$.
$\sum_{i=1}^{N} w_i^2$, $i = 1,2$, $x \in [0,1]$, $q = \pm 1$ and $(1 \pm \delta)$.
Limits are set at 95% CL, at the 95% confidence level, or at $95\%$ C.L.
The 68% and 95% bands; the 68% (green) and 95% (yellow) expected bands; a 90% interval.
The 95% upper limit, at a confidence level of 95%.
The ±1σ and $\pm 2\sigma$ bands; evidence needs 3 sigma and discovery five standard deviations.
A one-sigma shift of each nuisance parameter.
The 10% subsample, 10% of the data, a random 10% of all events and the 10% data set.
The remaining 90% of the data stay hidden. The sources are 100% correlated.
We need two muons, a four-lepton vertex, at least 4 leptons and a tenth of the data.
A third-order polynomial, a 2D fit, the 2nd jet, 1 degree of freedom and 3 degrees of freedom.
Hundreds of toys, a few percent, a few hundred events, and percent-level effects.
Bins with fewer than 5 events are merged; one event may give two candidates.
The J/ψ, ψ(2S), $\psi(3770)$, $\Upsilon(1S)$, $K^*(892)$, SU(2), U(1) and $^{208}$Pb.
The mass is ◆, from ◆ to ◆ (◆), or ◆–◆, with $\mu = ◆$ and $\frac{◆}{2}$, $◆^2$, $10^◆$.
| 1 | muon pairs | ◆ |
Run `pixi run all` or `python fit.py --order 3`, with `x**2` and `2*3`.
Toys use seed 42; runs 160404 to 180252; PDG ID 13; 64-bit floats.
The scales vary by a factor of 2, in a 2×2 matrix, by steps 1 to 3.
The one-sided test has two-point systematics. No one is at one point only.
Order 2 (degree 3), on 10% of the observed events; Nature 607 (2022) 60.
In Figure 3 muons are shown, and Table 2 events.
The expectation, scaled to 10%, agrees. We scale the simulated yields down to 10% and fit.
It is normalised to 10% of the full luminosity. The fit on the 10% agrees, in the 10% phase.
Ten percent of the data are seen, and the other 90% stay hidden.
See `main.py:42`, code/fit.py:120-135, `fit.py:12:7`, fit.py#L42-L50 and run.sh:3.
The 16th and 84th percentiles, in C++17.
""".strip().splitlines()

FORBIDDEN = r"""
above 3 GeV => 3 GeV
a 5% effect => 5%
at 91GeV => 91GeV
p is 1e-3 => 1e-3
2e2 events => 2e2
$10^{-3}$ => 10^-3
10⁻³ => 10^-3
`10**3` => 10××3
1,234 pairs => 1,234
$1{,}234$ => 1,234
a ratio of 0.5 => 0.5
a ratio of .5 => .5
we keep 2011 events => 2011
$N = 2011$ => 2011
2000 toys => 2000
2000 GeV => 2000 GeV
９１ => ９１
３ => ３
⁹¹ GeV => 91 GeV
&#57;&#49; => 91
&#x33;&nbsp;GeV => 3 GeV
ninety-one GeV => ninety-one GeV
three point two sigma => three point two sigma
twelve events => twelve
Five percent => Five percent
half a GeV => half a GeV
four sigma => four sigma
$4\sigma$ => 4σ
3.0σ => 3.0σ
$3\,\mathrm{GeV}$ => 3GeV
$p_T > 5~\text{GeV}$ => 5 GeV
$7\TeV$ => 7 TeV
$\sqrt{s} = 8$ TeV => 8 TeV
$\sim91$ => 91
$\sigma25$ => 25
5 fb$^{-1}$ => 5 fb
5/fb => 5/fb
a 4 T field => 4 T
$3\,\mathrm{m}$ => 3m
$5^\circ$ => 5^°
2-GeV bins => 2-GeV
**9**1 => 91
_91_ => 91
mass*91* => 91
3\.2 => 3.2
an efficiency of 95% => 95%
a 10% uncertainty => 10%
10% of the events fail => 10%
a 10% data/MC difference => 10%
The uncertainty is scaled to 10%. => 10%
The efficiency falls to 10%. => 10%
The background is scaled by 10%. => 10%
It is scaled to 10% of the peak. => 10%
It is scaled to 12%. => 12%
with the 10% luminosity uncertainty => 10%
They agree to the 10% level. => 10%
| Source | Size |¶|--|--|¶| Scale | 10% | => 10%
main.py:91.2 => 91.2
main.py:42 GeV => 42 GeV
main.py:1,234 => 1,234
fit.py:42 events => 42
results.json:91 => 91
99% CL => 99%
195% CL => 195%
In Figure 3, 25 pass => 25
in the table 91.2 GeV => 91.2 GeV
# 3.2 sigma excess => 3.2 sigma
we run 500 toys => 500
$\mu = 2 \pm 1$ => 2
◆ ± 3 => 3
We find ◆ (stat) ± 2 (syst) GeV. => 2
$◆\,\text{(stat)} \pm 4$ => 4
with +/- 5 (syst.) => 5
$◆^{+3}_{-2}$ => 3
We keep ½ of the events. => 1/2
We observe 3 events => 3
Seven events are observed => Seven
◆5 => {{ … }}5
1◆ => 1{{ … }}
0.◆ => 0.{{ … }}
◆.5 => {{ … }}.5
◆e3 => {{ … }}e3
◆◆ => {{ … }}{{ … }}
$m_{91.2}$ => .2
mass91GeV => mass91GeV
`pt1>20` => 20
| muons | 1234 | => 1234
![A peak at 91.](figures/a.png) => 91
[a peak at 91](https://example.org) => 91
{#fig:a 91.2} => 91.2
91. Next => 91
""".strip().splitlines()

# Whole numbers that look harmless, and state a result. ¶ stands for a line break.
CLAIMS = r"""
| Region | Data | Bkg |¶|---|---|---|¶| SR | 9 | 4 | => 9, 4
We find a local significance of 5σ. => 5σ
The global significance is about $3\sigma$. => 3σ
a significance of¶five standard deviations => five standard deviations
There is a 3σ excess. => 3σ
It has a local significance of 5σ, above the threshold for discovery. => 5σ
The excess corresponds to 3σ. => 3σ
We find evidence for the decay at the 3 sigma level. => 3 sigma
The mass differs from the world average by 2σ. => 2σ
So $Z = 5\sigma$. => 5σ
The significance is 5. => 5
Hence $Z_{\mathrm{obs}} = 3$. => 3
The window holds 7 events, against 2 expected. => 7, 2
The signal region contains seven events, where two are expected. => seven, two
We expect 2 and observe 7. => 2, 7
Nine four-lepton candidates survive. => Nine
Only one event is observed. => one
There are 0 events above the cut. => 0
with $N_{obs} = 7$ => 7
$7\ \text{events}$ => 7
the upper limit is 3 at 95% CL => 3
The fit has chi2/ndf = 9/8. => 9
with $\chi^2/\mathrm{ndf} = 9/8$ => 9
The 95% upper limit on the signal strength is three. => three
We set $\mu < 3$ at 95% CL. => 3
an observed limit of 4, and more => 4
We measure $\mu = 1$. => 1
The fit gives 2. => 2
The signal strength is $\mu = 2$. => 2
We quote a yield of S_1 = 7. => 7
The ratio is $\frac{45}{97}$. => 45, 97
2000 dimuon events => 2000
So 3/4 of the events have a jet. => 3/4
About $\frac{2}{3}$ of the candidates pass. => 2/3
Half of the events lie in the barrel. => Half
The veto removes two thirds of the background. => two thirds
A quarter of the signal is lost. => A quarter
One in five of the muons is a fake. => One in five
The efficiency is about 1/3. => 1/3
Signal and background stand in a ratio of 1:7. => 1:7
The data hold 3x more. => 3x
The peak is three times wider in the endcap. => three times
There are twice as many pairs in the data. => twice
It improves by a factor of 4. => factor of 4
We keep 1987 well-measured muon pairs. => 1987
The selection results in 2034 signal events. => 2034
We record 25 dimuon events. => 25
The yield in the window is about 1987. => 1987
Of these, 2034 survive. => 2034
We select 2012 top pairs. => 2012
Then 2012 top pairs were selected. => 2012
The expected $Z = 1$. => 1
| Region | Data | Prediction |¶|---|---|---|¶| Sideband | 1987 | 2034 | => 1987, 2034
| Year | $|\eta|$ | Events |¶|:--|--|--:|¶| 2011 | low | **1987** | => 1987
Region | Observed¶--- | ---¶Window | $7$ => 7
Sample    Rows¶------    ----¶Muons     2034 => 2034
| Quantity | Ours |¶|---|---|¶| Significance | 5σ |¶| Limit | 3 | => 5σ, 3
""".strip().splitlines()

HARMLESS = r"""
$\sigma = \frac{12\pi}{m_Z^2} \frac{\Gamma_{ee}\Gamma_{\mu\mu}}{\Gamma_Z^2}$ and $12\pi$.
$\Gamma = \frac{G_F^2 m^5}{192 \pi^3}$, $\frac{1}{64\pi^2 s}$ and $D = 2\sum_i (\nu_i - n_i)$.
The ±1σ and ±2σ bands, the 1σ and 2σ contours, and the 5σ threshold for discovery.
The full width at half maximum, half the difference, a third region and twice the logarithm.
Discovery requires 5σ. The factor is 12π. Each source is varied by one standard deviation.
The 2011 data, the 2012 dimuon sample, and those recorded in 2011 and 2012.
We need two muons, in three regions, and test $\mu = 0$ against $\mu = 1$.
The four-lepton mass in $4\mu$ is one of the inputs, and the expected one is larger.
Run 160404 was short, Figures 11 and 12 are alike, and phase 3 passed, as step 12 shows.
Phase 4b fits 10% of the data. The other 90% of the data stay hidden, and the 10% fit converges.
Only 10% of the data have been examined. We unblind a random 10% of all events.
| Year | Step | Energy |¶|---|---|---|¶| 2011 | 3 | ◆ |
| Process | 2011 | 2012 |¶|---|---|---|¶| ZZ | ◆ | ◆ |
""".strip().splitlines()

DOUBTFUL = r"""
A pull reaches 3σ. => 3
The excess is above 3σ. => 3
Three bins lie high. => Three
Two checks fail. => Two
We select 9 muon pairs. => 9
A significance of 5σ would be a discovery. => 5
It is known to a factor of 4. => 4
About half of the jets change bin. => half
We train on half of the events. => half
The signal is drawn 3x larger. => 3x
If a third of the events were lost, it would show. => a third
The first half of the events comes from one fill. => half
Bins with fewer than 5 events are merged. => 5
The bias is zero. => zero
The toys give 68% coverage. => 68%
It went down to 1987. => 1987
The peak is scaled to 10%. => 10
| Quantity | 10% | Full |¶|--|--|--| => 10
the 2012 dimuon events => 2012
$b_0 = 33 - 2 n_f$ => 33
We inject $\mu = 2$. => 2
In this run 531 were selected. => 531
In the last step 531 lack a vertex. => 531
After steps 1 and 2, 87 pass. => 87
Of those in the table 87 survived. => 87
In the second step 7 are rejected. => 7
Of these, one was selected. => one
Three muons pass. => Three
We keep 10% of the data. => 10
The cut removes 90% of the data. => 90
The trigger fires on 10% of all events. => 10
Ten percent of the data lie in the endcap. => Ten
The peak holds 100% of the sample. => 100
There is a 10% fit uncertainty. => 10
We use 2012 top pairs. => 2012
2011 dimuon events are the input. => 2011
The signal is drawn for the expected $\mu=1$. => 1
The Standard Model predicts $\mu = 1$. => 1
| Model | Knots |¶|---|---|¶| Spline | 4 | => 4
""".strip().splitlines()


def as_typed(text):
    return text.replace("◆", SLOT).replace("¶", "\n")


def found(text, identifiers=()):
    return [wording for _, wording in typed_numbers(as_typed(text), identifiers)]


@pytest.mark.parametrize("sentence", ALLOWED)
def test_allowed(sentence):
    assert found(sentence) == []


@pytest.mark.parametrize("case", FORBIDDEN)
def test_forbidden(case):
    sentence, wording = case.split(" => ")
    assert found(sentence) == [wording]


@pytest.mark.parametrize("case", CLAIMS)
def test_a_whole_number_that_states_a_result_is_refused(case):
    sentence, wordings = case.split(" => ")
    assert found(sentence) == wordings.split(", ")


@pytest.mark.parametrize("sentence", HARMLESS)
def test_what_is_known_to_claim_nothing_troubles_no_reviewer(sentence):
    assert list(numerals(as_typed(sentence))) == []


@pytest.mark.parametrize("case", DOUBTFUL)
def test_what_cannot_be_judged_is_listed_in_its_context(case):
    sentence, wording = case.split(" => ")
    assert found(sentence) == []
    [(_, shown)] = doubtful_numbers(as_typed(sentence))
    assert f"«{wording}»" in shown
    assert shown.replace("«", "").replace("»", "") in sentence.replace("¶", " ")


def test_invisible_characters_do_not_part_digits():
    assert found("9\u200b1") == ["91"]


def test_a_long_list_keeps_its_markers():
    assert found("".join(f"{number}. Item\n" for number in range(1, 30))) == []


def test_fenced_code_is_checked():
    assert found("```\npixi run all\nmass = 91.2\n```") == ["91.2"]


def test_known_names_may_begin_with_digits():
    assert found("the 13TeV_mc sample") != []
    assert found("the 13TeV_mc sample has 91 rows", {"13TeV_mc", "91"}) == ["91"]


def test_a_quantity_is_found_after_any_allowed_sentence():
    rng = random.Random(1)
    for sentence in ALLOWED * 5:
        number = rng.choice([f"{rng.uniform(0, 999):.2f}", f"{rng.randrange(3000)} GeV"])
        text = f"{sentence} It gives " + rng.choice(["{}", "${}$", "**{}**", "({})"]).format(number)
        [(offset, wording)] = typed_numbers(text.replace("◆", SLOT))
        assert wording == number
        assert text[offset:].startswith(number)


def test_a_fraction_in_a_name_or_a_formula_is_not_refused():
    text = (
        r"A spin 1/2 quark of charge 2/3 e, in 3x3 cells, with $\frac{1}{2} m v^2$ and a 1:1 map."
    )
    assert found(text) == []
