# A cross-section measurement, as far as phase 4a. A model wrote it; it is no recording.
settings:
  type: measurement
  results: [cross_section]
  samples:
    data:
      kind: data
      description: Simulated pseudo-data, one muon pair a row.
      files: [data.csv]
      event_id: [run, event]
      blind: 76 < mass < 106 and charge == 0
    zmumu: {kind: mc, description: "The signal, unweighted.", files: [zmumu.csv]}
    top: {kind: mc, description: "Top-quark pairs, unweighted.", files: [top.csv]}
    wjets: {kind: mc, description: "W + jets, unweighted.", files: [wjets.csv]}

question: |
  Measure the cross-section times branching fraction of Z → μμ by counting events in a mass window. Report it as `cross_section`, in pb, for the phase space in which `zmumu` was generated.

  This is an exercise on a toy simulation of proton-proton collisions at 13 TeV. Each row is an event that passed the trigger and has two muons. `pt` is the softer muon's transverse momentum, `mass` the pair's mass and `iso` the larger of the two isolation sums, all in GeV; `charge` is the sum of the charges.

  - The luminosity is 5.0 pb⁻¹, known to 2%. It is one run, with constant conditions.
  - `zmumu`: 20000 events were generated, and theory predicts 1950 ± 60 pb. The acceptance has a theoretical uncertainty of 1.5%.
  - `top`: 5000 events were generated, for 40 ± 4 pb.
  - `wjets`: 20000 events were generated, for 400 ± 40 pb. The second muon comes from a jet. Multijet events, which are not simulated, also give muons from jets. In this toy the charge of a muon from a jet is random, to within 5%, and there is no other background.
  - Tag and probe gives a muon's efficiency in data as 0.950 ± 0.015 times that in simulation. That covers trigger, identification and isolation, at any of your cuts, and is the same for every muon.
  - The momentum scale is known to 0.2%. The resolution and the charge are simulated exactly.

  Keep it small: one counting experiment, two figures and a short note. Compare with the prediction above only, since no real measurement applies to a toy.

bibtex: |
  @article{minuit, author = {James, F. and Roos, M.}, title = {Minuit: A System for Function Minimization and Analysis of the Parameter Errors and Correlations}, journal = {Comput. Phys. Commun.}, volume = {10}, pages = {343}, year = {1975}}

commitments:
  - {text: Account for every input and look for repeated events., due: "2", evidence: [inventory]}
  - {text: Choose the momentum threshold by the expected uncertainty., due: "3", evidence: [candidates]}
  - {text: Test the charge symmetry and compare the sidebands with the prediction., due: "3", evidence: [charge_ratio, sideband_ratio]}
  - {text: Recover a shifted cross-section from independent simulated events., due: "3", evidence: [recovered]}
  - {text: Propagate the uncertainties of the inputs to the result., due: 4a, evidence: [budget]}
  - {text: Test the fit for bias and coverage and vary the selection., due: 4a, evidence: [injected, coverage, stability]}

phases:
  "1":
    module: inputs
    log: Read the question and the files' headers, and recorded the inputs.
    code: |
      """What the analysis takes as given."""

      import barn


      def given(name, value, description, unit="", source="The physicist", **more):
          return barn.result(
              name, value, kind="input", unit=unit, description=description, source=source, **more
          )


      def chosen(name, value, description, unit="GeV"):
          return given(name, value, description, unit, "The strategy")


      ENERGY = given("energy", 13, "Collision energy", "TeV")
      LUMINOSITY = given("luminosity", 5.0, "Integrated luminosity", "pb^-1")
      LUMINOSITY_ERROR = given("luminosity_error", 0.02, "Relative uncertainty of the luminosity")
      MUON_SF = given("muon_sf", 0.950, "Muon efficiency, data over simulation")
      MUON_SF_ERROR = given("muon_sf_error", 0.015, "Uncertainty of that ratio")
      ACCEPTANCE_ERROR = given("acceptance_error", 0.015, "Relative uncertainty of the acceptance")
      SCALE_ERROR = given("scale_error", 0.002, "Relative uncertainty of the momentum scale")
      SYMMETRY_ERROR = given("symmetry_error", 0.05, "Largest charge asymmetry of muons from jets")
      TOP_ERROR = given("top_error", 0.10, "Relative uncertainty of the top cross-section")
      THEORY_ERROR = given("theory_error", 60.0, "Uncertainty of the prediction", "pb")
      SIGMA = {
          "zmumu": given("sigma_zmumu", 1950.0, "Predicted signal cross-section", "pb"),
          "top": given("sigma_top", 40.0, "Cross-section of the top sample", "pb"),
          "wjets": given("sigma_wjets", 400.0, "Cross-section of the W + jets sample", "pb"),
      }
      GENERATED = {
          "zmumu": given("generated_zmumu", 20000, "Generated signal events"),
          "top": given("generated_top", 5000, "Generated top events"),
          "wjets": given("generated_wjets", 20000, "Generated W + jets events"),
      }
      WINDOW = chosen("window", [76, 106], "Mass window")
      THRESHOLDS = chosen("thresholds", [20, 25, 35], "Candidate momentum thresholds")
      ISO_MAX = chosen("iso_max", 4, "Largest isolation sum")
    artifact: |
      # Summary

      We measure the cross-section of $Z \to \mu\mu$ in simulated collisions at {{ energy }}, by counting opposite-sign pairs with a mass between {{ window[0] }} and {{ window[1] }}. All samples are simulated, the pseudo-data too.

      # Samples

      The pseudo-data have a luminosity of {{ luminosity }}. The signal, top-quark pairs and W + jets are simulated.

      # Backgrounds

      Top-quark pairs are taken from simulation. Muons from jets have a random charge, so same-sign data measure them [D1].

      # Selection

      Both muons have an isolation sum below {{ iso_max }}. The momentum threshold is chosen among {{ thresholds[0] }}, {{ thresholds[1] }} and {{ thresholds[2] }} by the expected statistical uncertainty with that of the backgrounds, since the larger systematic uncertainties do not depend on it [D2]. The masses outside the window are the sidebands.

      # Method

      The cross-section is the count less the backgrounds, over the luminosity and the efficiency. The efficiency includes the acceptance, and comes from simulation with the tag-and-probe correction. A Poisson likelihood of the opposite-sign and same-sign counts gives the statistical uncertainty.

      # Blinding

      Opposite-sign pairs in the window are hidden. Asimov data stand in for them until a tenth is opened.

      # Systematic uncertainties

      Each input is moved by its uncertainty and the fit is repeated. The size of the simulated samples is propagated too. Resolution and charge are exact in this toy, and need none.

      # Reference analyses

      No real measurement applies to a toy [L1]. The result is compared with the prediction, {{ sigma_zmumu }}.

      # Results

      There are none yet.

      # Validation

      A shifted cross-section must come back from independent simulated events, and the sidebands are compared with the prediction.

      # Open issues

      None.

      # Code

      `inputs.py` records what is given.

  "2":
    module: samples
    log: Counted rows and events, and compared the isolation of the samples. The strategy stands.
    code: |
      """The samples, their inventory and the weights of the simulation."""

      import barn
      import numpy as np
      from inputs import ENERGY, GENERATED, LUMINOSITY, SIGMA
      from tools import load, shapes

      HEADING = rf"Simulation, {barn.fraction * LUMINOSITY:g} pb$^{{-1}}$ ({ENERGY} TeV)"
      BLINDED = load("data", blinded=True)
      MC = {name: load(name) for name in SIGMA}
      WEIGHT = {
          name: barn.normalisation(
              name,
              LUMINOSITY * SIGMA[name] / GENERATED[name],
              luminosity="luminosity",
              cross_section=f"sigma_{name}",
              sum_of_weights=GENERATED[name],
          )
          for name in MC
      }

      named = {"Blinded data": BLINDED, "Signal": MC["zmumu"], "Top": MC["top"], "W + jets": MC["wjets"]}
      rows = [[name, len(each), len(np.unique(each["event"]))] for name, each in named.items()]
      barn.table("inventory", ["Sample", "Rows", "Distinct events"], rows)
      isolation = {
          "Same-sign pseudo-data": BLINDED["iso"][BLINDED["charge"] != 0],
          "Signal": MC["zmumu"]["iso"],
          "W + jets": MC["wjets"]["iso"],
      }
      heading = f"Simulation ({ENERGY} TeV)"
      shapes("isolation", isolation, np.arange(0.0, 13), "Larger isolation sum [GeV]", heading)
    artifact: |
      # Summary

      The simulated files hold what the question says, and the strategy stands.

      # Method

      Rows and distinct events were counted in each file.

      # Inventory

      {{ inventory }}

      Table: The samples. Simulated files hold only the events that passed the trigger. {#tbl:inventory}

      # Data quality

      No event repeats in @tbl:inventory, and every value could be read.

      # Results

      Isolation separates the signal from muons from jets (@fig:isolation).

      ![The larger isolation sum of the pair, in simulation and in same-sign pseudo-data. The signal lies mostly below the cut.](figures/isolation.png){#fig:isolation}

      # Validation

      The program recomputes the weights of the simulation.

      # Strategy

      It needs no change.

      # Open issues

      None.

      # Code

      `samples.py` reads and weights the samples.

  "3":
    module: selection
    log: Compared the thresholds, built the efficiency and the backgrounds, and ran the closure tests.
    code: |
      """The selection, the efficiency, the backgrounds and their tests."""

      import barn
      import numpy as np
      from inputs import (
          GENERATED, ISO_MAX, LUMINOSITY, MUON_SF, SIGMA, SYMMETRY_ERROR, THRESHOLDS, TOP_ERROR, WINDOW,
          chosen,
      )
      from samples import BLINDED, HEADING, MC, WEIGHT
      from tools import load, stack

      PT_MIN = chosen("pt_min", 25, "Momentum threshold")
      SHIFT = chosen("shift", 1.2, "Injected over predicted cross-section", unit="")


      def passing(events, same_sign=False, pt_min=PT_MIN, scale=1.0):
          """The masses of the pairs that pass the muon cuts."""
          keep = (scale * events["pt"] > pt_min) & (events["iso"] < ISO_MAX)
          return scale * events["mass"][keep & ((events["charge"] != 0) == same_sign)]


      def count(events, window=WINDOW, **cuts):
          mass = passing(events, **cuts)
          return int(np.sum((mass > window[0]) & (mass < window[1])))


      def efficiency(sf=MUON_SF, **cuts):
          """Acceptance times efficiency, in data."""
          return count(MC["zmumu"], **cuts) / GENERATED["zmumu"] * sf**2


      def simulated_background(sf=MUON_SF, **cuts):
          """In the window, for the whole luminosity."""
          return count(MC["top"], **cuts) * WEIGHT["top"] * sf**2


      def expected_error(pt_min):
          """Relative, from the counts and the backgrounds."""
          signal = SIGMA["zmumu"] * LUMINOSITY * efficiency(pt_min=pt_min)
          jets, rest = count(BLINDED, same_sign=True, pt_min=pt_min), simulated_background(pt_min=pt_min)
          variance = signal + rest + 2 * jets + (SYMMETRY_ERROR * jets) ** 2 + (TOP_ERROR * rest) ** 2
          return np.sqrt(variance) / signal


      def closure(**cuts):
          """Even signal events at a shifted rate, with W + jets, measured with the odd ones."""
          odd = MC["zmumu"]["event"] % 2 == 1
          test, reference = count(MC["zmumu"][~odd], **cuts), count(MC["zmumu"][odd], **cuts)
          half = GENERATED["zmumu"] / 2
          opposite, same = (count(MC["wjets"], same_sign=sign, **cuts) for sign in (False, True))
          signal = test * SHIFT * SIGMA["zmumu"] * LUMINOSITY / half
          value = (signal + WEIGHT["wjets"] * (opposite - same)) / (LUMINOSITY * reference / half)
          variance = 1 / test + 1 / reference - 2 / half
          variance += (WEIGHT["wjets"] / signal) ** 2 * (opposite + same)
          return value, value * np.sqrt(variance)


      rows = [[threshold, 100 * expected_error(threshold)] for threshold in THRESHOLDS]
      barn.table("candidates", ["Threshold [GeV]", "Expected uncertainty [%]"], rows)

      columns = []
      for name, events in MC.items():
          hard = events["pt"] > PT_MIN
          isolated = hard & (events["iso"] < ISO_MAX)
          counts = [len(events), hard.sum(), isolated.sum(), len(passing(events)), count(events)]
          columns.append([GENERATED[name], *map(int, counts)])
      cuts = ["Generated", "Trigger", "Momentum", "Isolation", "Opposite sign", "Mass window"]
      rows = [list(row) for row in zip(cuts, *columns)]
      barn.table("cutflow", ["Cut", "Signal", "Top", "W + jets"], rows, role="cutflow")

      barn.result("simulated_efficiency", efficiency(sf=1), kind="expected")
      barn.result("efficiency", efficiency(), kind="expected")
      barn.result("signal_yield", SIGMA["zmumu"] * LUMINOSITY * efficiency(), kind="expected")
      barn.result("simulated_yield", simulated_background(), kind="expected")
      barn.result("same_sign", count(BLINDED, same_sign=True), kind="count")

      value, error = closure()
      truth = SHIFT * SIGMA["zmumu"]
      barn.result("recovered", value, kind="closure", truth=truth, uncertainty=error, unit="pb")
      opposite, same = count(MC["wjets"]), count(MC["wjets"], same_sign=True)
      error = opposite / same * np.sqrt(1 / opposite + 1 / same)
      barn.result("charge_ratio", opposite / same, kind="closure", truth=1.0, uncertainty=error)

      edges = np.arange(61.0, 122, 5)
      data = load("data")


      def spectrum(events, **cuts):
          return np.histogram(passing(events, **cuts), edges)[0]


      jets, weight = spectrum(data, same_sign=True), barn.fraction * MUON_SF**2
      parts = {
          "Top": weight * WEIGHT["top"] * spectrum(MC["top"]),
          "Muons from jets": jets,
          r"Z $\to \mu\mu$": weight * WEIGHT["zmumu"] * spectrum(MC["zmumu"]),
      }
      variance = jets + sum((weight * WEIGHT[n]) ** 2 * spectrum(MC[n]) for n in ("zmumu", "top"))
      hidden = WINDOW if barn.view == "blinded" else None
      stack("mass", edges, spectrum(data), parts, np.sqrt(variance), hidden, "Pair mass [GeV]", HEADING)

      side = (edges[1:] <= WINDOW[0]) | (edges[:-1] >= WINDOW[1])
      seen, predicted = spectrum(data)[side].sum(), sum(parts.values())[side].sum()
      error = np.sqrt(seen + variance[side].sum()) / predicted
      barn.result("sideband_ratio", seen / predicted, kind="statistic", uncertainty=error)
    artifact: |
      # Summary

      The selection keeps a share {{ efficiency }} of the generated signal, and {{ signal_yield }} signal events are expected in the window. The method recovers a shifted cross-section. All samples are simulated.

      # Method

      The softer muon must exceed {{ pt_min }}, and both must have an isolation sum below {{ iso_max }}. These cuts remove muons from jets, which are soft and not isolated (@fig:isolation). The threshold is the candidate with the smallest expected uncertainty in @tbl:candidates, though the candidates differ little.

      {{ candidates }}

      Table: The expected uncertainty from the counts and the backgrounds, for each threshold. {#tbl:candidates}

      ![The larger isolation sum of the pair before any cut, in simulation and in same-sign pseudo-data. The signal lies mostly below the cut.](figures/isolation.png){#fig:isolation}

      # Cutflow

      {{ cutflow }}

      Table: Unweighted simulated events after each cut. {#tbl:cutflow}

      # Regions

      The signal region holds opposite-sign pairs with a mass between {{ window[0] }} and {{ window[1] }}. Same-sign pairs in that window form the control region, and opposite-sign pairs outside it the sidebands. No event is in two of them.

      # Results

      By @tbl:cutflow, acceptance times efficiency is {{ simulated_efficiency }} in simulation. Corrected for each muon with the tag-and-probe factor of {{ muon_sf }}, it is {{ efficiency }}.

      The control region holds {{ same_sign }} events, which is the estimate of muons from jets in the signal region. Simulation gives a further {{ simulated_yield }} events of top-quark pairs.

      # Closure

      The even signal events were weighted to {{ recovered.truth }} and mixed with W + jets. Same-sign subtraction and the efficiency of the odd events give {{ recovered }}. The test is about as precise as the data will be, and cannot test the tag-and-probe factor. In simulated W + jets, opposite-sign over same-sign pairs is {{ charge_ratio }}.

      # Validation

      In the sidebands of @fig:mass, data over prediction is {{ sideband_ratio }}, with the statistical uncertainty only. {% if (sideband_ratio - 1) | abs < 2 * sideband_ratio.uncertainty %}The two agree.{% else %}The two differ.{% endif %}

      ![The mass of opposite-sign pairs after the muon cuts, with the signal at its predicted rate. The window is blinded, and the sidebands test the prediction.](figures/mass.png){#fig:mass}

      # Open issues

      The systematic uncertainties follow in phase 4a.

      # Code

      `selection.py` holds the cuts, the efficiency, the backgrounds and the tests.

  4a:
    module: inference
    log: Wrote the likelihood, moved each input, and ran the injections and the toys.
    code: |
      """The fit, its uncertainties and its tests."""

      import barn
      import inputs
      import numpy as np
      from iminuit import Minuit
      from inputs import GENERATED, LUMINOSITY, MUON_SF, SIGMA, THRESHOLDS, chosen
      from samples import MC
      from selection import closure, count, data, efficiency, simulated_background

      TOYS = chosen("toys", 4000, "Number of toys", unit="")
      NARROW = chosen("narrow", [81, 101], "Narrower mass window")
      THEORY = SIGMA["zmumu"]


      def model(luminosity=1.0, signal=1.0, simulated=1.0, symmetry=1.0, **cuts):
          """Events for each pb of signal, the simulated background, and the charge ratio."""
          share = barn.fraction * luminosity
          per_pb = share * LUMINOSITY * efficiency(**cuts) * signal
          return per_pb, share * simulated_background(**cuts) * simulated, symmetry


      def deviance(seen, mean):
          mean = max(mean, 1e-9)
          return 2 * (mean - seen + (seen * np.log(seen / mean) if seen else 0))


      def fit(opposite, same, **varied):
          per_pb, simulated, ratio = model(**varied)

          def cost(sigma, jets):
              return deviance(opposite, sigma * per_pb + ratio * jets + simulated) + deviance(same, jets)

          minuit = Minuit(cost, sigma=1000.0, jets=same + 1.0)
          minuit.limits, minuit.tol = (0, None), 1e-4
          return minuit.migrad().hesse()


      def asimov(sigma):
          per_pb, simulated, _ = model()
          return sigma * per_pb + SAME + simulated


      blind = barn.view == "blinded"
      SAME = count(data, same_sign=True)
      OPPOSITE = asimov(THEORY) if blind else count(data)
      best = fit(OPPOSITE, SAME)
      barn.fit("counting", best, may_touch=["sigma", "jets"])
      sigma, stat = best.values["sigma"], best.errors["sigma"]


      def effect(name, size, centre=1.0):
          up, down = (fit(OPPOSITE, SAME, **{name: centre + step}) for step in (size, -size))
          return abs(up.values["sigma"] - down.values["sigma"]) / 2


      binomial = np.sqrt(1 / count(MC["zmumu"]) - 1 / GENERATED["zmumu"])
      top_error = np.hypot(inputs.TOP_ERROR, count(MC["top"]) ** -0.5)
      sources = {
          "Muon efficiency": effect("sf", inputs.MUON_SF_ERROR, MUON_SF),
          "Luminosity": effect("luminosity", inputs.LUMINOSITY_ERROR),
          "Acceptance": effect("signal", inputs.ACCEPTANCE_ERROR),
          "Size of the signal sample": effect("signal", binomial),
          "Charge symmetry": effect("symmetry", inputs.SYMMETRY_ERROR),
          "Momentum scale": effect("scale", inputs.SCALE_ERROR),
          "Top background": effect("simulated", top_error),
      }
      syst = np.linalg.norm(list(sources.values()))
      total = np.hypot(stat, syst)
      rows = [*sources.items(), ("All systematic", syst), ("Statistical", stat), ("Total", total)]
      barn.table("budget", ["Source", "Uncertainty [pb]"], map(list, rows), role="systematics")
      kind, parts = "expected" if blind else "measured", {"stat": stat, "syst": syst}
      barn.result("cross_section", sigma, kind=kind, components=parts, unit="pb")
      barn.result("relative_error", total / max(sigma, total), kind="statistic")
      if not blind:
          barn.result("observed", OPPOSITE, kind="count")
          pull = (sigma - THEORY) / np.hypot(total, inputs.THEORY_ERROR)
          barn.result("theory_pull", pull, kind="statistic")

      truths = [0.8 * THEORY, 1.2 * THEORY]
      found = [fit(asimov(truth), SAME).values["sigma"] for truth in truths]
      test = {"truth": truths, "uncertainty": [stat / 10, stat / 10], "unit": "pb"}
      barn.result("injected", found, kind="closure", asimov=True, **test)

      # Two counts fix two parameters, so a toy's maximum and curvature have a closed form.
      rng = np.random.default_rng(1)
      per_pb, simulated, _ = model()
      opposite, same = rng.poisson(asimov(THEORY), TOYS), rng.poisson(SAME, TOYS)
      pulls = (opposite - same - simulated - THEORY * per_pb) / np.sqrt(opposite + same)
      barn.result("coverage", pulls.std(), kind="closure", truth=1.0, uncertainty=(2 * TOYS) ** -0.5)

      variations = {
          "Nominal": {},
          "Lowest threshold": {"pt_min": THRESHOLDS[0]},
          "Highest threshold": {"pt_min": THRESHOLDS[-1]},
          "Narrow window": {"window": NARROW},
      }
      columns = ["Selection", "Closure test [pb]"]
      rows = [[name, closure(**cuts)] for name, cuts in variations.items()]
      if not blind:
          columns.append("Data [pb]")
          for row, cuts in zip(rows, variations.values()):
              other = fit(count(data, **cuts), count(data, same_sign=True, **cuts), **cuts)
              row.append((other.values["sigma"], other.errors["sigma"]))
      barn.table("stability", columns, rows)
    artifact: |
      # Summary

      On Asimov data made at the predicted rate, the fit gives {{ cross_section | split }}. The value is the input by construction; what this phase finds is the expected precision, {{ relative_error | percent }}. All samples are simulated.

      # Method

      The selection, the efficiency of {{ efficiency }} and the backgrounds are those of phase 3 (@fig:mass). On the blinded view the opposite-sign count is replaced by its expectation. On the other views it is the observed one, and the luminosity is scaled to the view's share.

      ![The mass of opposite-sign pairs after the muon cuts, with the signal at its predicted rate. The window is blinded, and the sidebands test the prediction.](figures/mass.png){#fig:mass}

      # Likelihood

      $$\mathcal{L}(\sigma, j) = \mathrm{Pois}(n \mid \sigma L \varepsilon + j + t)\,\mathrm{Pois}(m \mid j)$$ {#eq:likelihood}

      In @eq:likelihood, $n$ and $m$ are the opposite-sign and same-sign counts, $j$ the yield of muons from jets and $t$ that of top-quark pairs. Two counts fix two parameters, so there is no goodness of fit and no pull.

      # Systematic uncertainties

      Each input is moved both ways and the fit is repeated. Half the difference is the uncertainty, and the sources add in quadrature (@tbl:budget).

      - The tag-and-probe factor moves by {{ muon_sf_error }}, for both muons together.
      - The luminosity moves by {{ luminosity_error | percent }}, and the acceptance by {{ acceptance_error | percent }}.
      - The efficiency moves by the binomial uncertainty of the signal sample.
      - Opposite-sign over same-sign pairs from jets moves by {{ symmetry_error | percent }}.
      - Simulated momenta and masses are scaled by {{ scale_error | percent }}.
      - The top yield moves by {{ top_error | percent }} and by its sample's statistical uncertainty.

      {{ budget }}

      Table: The expected uncertainties of the cross-section. {#tbl:budget}

      # Results

      The expected total uncertainty is {{ cross_section.uncertainty }}, and it is mostly systematic.

      # Closure

      Asimov data at {{ injected.truth[0] }} and {{ injected.truth[1] }} give {{ injected[0] }} and {{ injected[1] }}, where the uncertainty is the tolerance: a tenth of the statistical one. That tests the fit alone. Independent simulated events at {{ recovered.truth }} give {{ recovered }}. In {{ toys }} toys the pulls have a width of {{ coverage }}.

      # Validation

      @tbl:stability repeats the test on independent events with other selections. The code adds the same variations on data once they are open. In the sidebands, data over prediction is {{ sideband_ratio }}.

      {{ stability }}

      Table: The cross-section that is recovered with each selection, for a truth of {{ recovered.truth }}. The rows share most of their events. {#tbl:stability}

      # Open issues

      None. There is one run, so no test across periods is possible.

      # Code

      `inference.py` holds the fit, the variations and the toys. It runs unchanged on every view.

note: |
  ---
  title: 'The cross-section of Z boson production with decay to muons, in a toy simulation'
  abstract: |
    We measure the cross-section times branching fraction of $Z \to \mu\mu$ by counting muon pairs in {{ luminosity }} of simulated collisions at {{ energy }}. {% if observed is defined %}The result is {{ cross_section | split }}.{% else %}The signal region is still blinded. The expected precision is {{ relative_error | percent }}.{% endif %}
  ---

  # Introduction

  The decay of the Z boson to muons is abundant and clean, so its rate tests both the prediction and the normalisation of a data set. We count pairs in a mass window, subtract the backgrounds, and correct for acceptance and efficiency. The result holds for the phase space in which the signal was generated.

  # Data and simulation

  Everything is a toy simulation, the pseudo-data too. They have a luminosity of $L =$ {{ luminosity }}. The signal, top-quark pairs and W + jets are simulated with cross-sections of {{ sigma_zmumu }}, {{ sigma_top }} and {{ sigma_wjets }}. Multijet events are in the pseudo-data only.

  # Event selection

  An event has passed the trigger and has two muons of opposite sign. The softer one exceeds {{ pt_min }}, the candidate threshold with the smallest expected uncertainty. Both have an isolation sum below {{ iso_max }}, which rejects muons from jets (@fig:isolation). The mass lies between {{ window[0] }} and {{ window[1] }}. @tbl:cutflow gives the effect of each cut.

  ![The larger isolation sum of the pair before any cut, in simulation and in same-sign pseudo-data. The signal lies mostly below the cut.](figures/isolation.png){#fig:isolation}

  {{ cutflow }}

  Table: Unweighted simulated events after each cut. {#tbl:cutflow}

  # Model and corrections

  Acceptance times efficiency is {{ simulated_efficiency }} in simulation. Corrected for each muon with the tag-and-probe factor of {{ muon_sf }}, it is $\varepsilon =$ {{ efficiency }}.

  A muon from a jet has a random charge, so same-sign pairs measure W + jets and multijet events together. The whole data set has {{ same_sign }} of them in the window. Simulation gives a further {{ simulated_yield }} events of top-quark pairs.

  # Systematic uncertainties

  Each input is moved both ways, the fit is repeated, and the effects add in quadrature (@tbl:budget). The tag-and-probe factor moves by {{ muon_sf_error }}, for both muons together. The luminosity moves by {{ luminosity_error | percent }}, the acceptance by {{ acceptance_error | percent }}, the charge symmetry by {{ symmetry_error | percent }}, the momentum scale by {{ scale_error | percent }} and the top cross-section by {{ top_error | percent }}. The sizes of the signal and top samples are propagated too.

  {{ budget }}

  Table: The uncertainties of the cross-section. {#tbl:budget}

  # Statistical method

  With $n$ opposite-sign and $m$ same-sign pairs in the window, Minuit [@minuit] maximises

  $$\mathcal{L}(\sigma, j) = \mathrm{Pois}(n \mid \sigma L \varepsilon + j + t)\,\mathrm{Pois}(m \mid j),$$ {#eq:likelihood}

  where $\sigma$ is the cross-section, $j$ the yield of muons from jets and $t$ that of top-quark pairs. The curvature of @eq:likelihood gives the statistical uncertainty.

  # Validation

  Half of the simulated signal, weighted to {{ recovered.truth }} and mixed with W + jets, is measured as {{ recovered }} with the efficiency of the other half. In simulated W + jets, opposite-sign over same-sign pairs is {{ charge_ratio }}. In toys the pulls have a width of {{ coverage }}. In the sidebands of @fig:mass, data over prediction is {{ sideband_ratio }}.

  ![The mass of opposite-sign pairs after the muon cuts, with the signal at its predicted rate. The sidebands test the prediction.](figures/mass.png){#fig:mass}

  # Results

  {% if observed is defined %}The window holds {{ observed }} pairs, and the cross-section is {{ cross_section | split }}.{% else %}Asimov data at the predicted rate give {{ cross_section | split }}. Only the uncertainties carry information, since the value is the input.{% endif %}

  # Comparison with the prediction

  Theory predicts {{ sigma_zmumu }}, with an uncertainty of {{ theory_error }}. {% if theory_pull is defined %}The pull of the result is {{ theory_pull }}.{% else %}The comparison waits for the data.{% endif %} No real measurement applies to a toy.

  # Conclusions

  The method recovers a known cross-section, and has a precision of {{ relative_error | percent }} on this sample.

  # Limitations

  The detector and the backgrounds are those of a toy. The tag-and-probe factor and the uncertainty of the acceptance are taken as given, and no test here can check them.
