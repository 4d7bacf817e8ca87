# A search, as far as phase 4c. A model wrote it; it is no recording.
settings:
  type: search
  results: [limit, significance]
  samples:
    data:
      kind: data
      description: Simulated pseudo-data, one photon candidate a row.
      files: [data.csv]
      event_id: [run, event]
      blind: met > 175 and iso < 5
    signal: {kind: mc, description: "The benchmark signal, unweighted.", files: [signal.csv]}

question: |
  Search for a heavy particle that decays to a photon and something invisible, by counting events with an isolated photon and large missing transverse momentum. Report the `significance` of any excess and the 95% CL upper `limit` on the cross-section times branching fraction, in fb. Say whether my benchmark, of 0.026 pb, is excluded.

  This is an exercise on a toy simulation of proton-proton collisions at 13 TeV. Each row is an event that passed the trigger and has one photon candidate. `met` is the missing transverse momentum and `iso` the candidate's isolation sum, both in GeV.

  - The luminosity is 3200 pb⁻¹, known to 2%.
  - `signal`: 10000 events were generated. The photon's efficiency is simulated correctly to within 3%, and the scale of `met` to within 1%. The signal has no other uncertainty.
  - The only background in this toy is jets that are taken for photons. It is not simulated. I expect its isolation not to depend on `met`, but test that.

  Keep it small: one counting experiment for this one signal, two figures and a short note. No real search applies to a toy, so compare with none.

bibtex: |
  @article{asymptotic, author = {Cowan, Glen and Cranmer, Kyle and Gross, Eilam and Vitells, Ofer}, title = {Asymptotic formulae for likelihood-based tests of new physics}, journal = {Eur. Phys. J. C}, volume = {71}, pages = {1554}, year = {2011}, eprint = {1007.1727}}

commitments:
  - {text: Account for every input and look for repeated events., due: "2", evidence: [inventory]}
  - {text: Choose the signal region by the expected sensitivity., due: "3", evidence: [candidates]}
  - {text: Test the background estimate in the validation region., due: "3", evidence: [validation]}
  - {text: Put the uncertainties of signal and background into the likelihood., due: 4a, evidence: [budget]}
  - {text: Recover injected signals., due: 4a, evidence: [injected]}

phases:
  "1":
    module: inputs
    log: Read the question and the files' headers, and recorded the inputs.
    code: |
      """What the analysis takes as given."""

      import barn


      def given(name, value, description, unit="", source="The physicist"):
          return barn.result(name, value, kind="input", unit=unit, description=description, source=source)


      def chosen(name, value, description, unit="GeV"):
          return given(name, value, description, unit, "The strategy")


      ENERGY = given("energy", 13, "Collision energy", "TeV")
      LUMINOSITY = given("luminosity", 3200.0, "Integrated luminosity", "pb^-1")
      LUMINOSITY_ERROR = given("luminosity_error", 0.02, "Relative uncertainty of the luminosity")
      BENCHMARK = given("benchmark", 0.026, "Cross-section of the benchmark", "pb")
      GENERATED = given("generated", 10000, "Generated signal events")
      PHOTON_ERROR = given("photon_error", 0.03, "Relative uncertainty of the photon efficiency")
      SCALE_ERROR = given("scale_error", 0.01, "Relative uncertainty of the missing momentum scale")
      TIGHT = chosen("tight", 3, "Largest isolation sum of a tight photon")
      LOOSE = chosen("loose", 5, "Smallest isolation sum of a loose photon")
      CONTROL = chosen("control", [50, 100], "Missing momentum of the control region")
      SLICES = chosen("slices", [100, 125, 150, 175], "Edges of the validation slices")
      THRESHOLDS = chosen("thresholds", [175, 200, 250], "Candidate thresholds of the signal region")
    artifact: |
      # Summary

      We search for an isolated photon with large missing momentum in simulated collisions at {{ energy }}, by counting. All samples are simulated, the pseudo-data too.

      # Samples

      The pseudo-data have a luminosity of {{ luminosity }}. The benchmark signal of {{ benchmark }} is simulated.

      # Backgrounds

      Jets that are taken for photons are the only one. It is the count of loose candidates times a transfer factor: tight over loose candidates in a control region of low missing momentum [D1].

      # Selection

      A tight photon has an isolation sum below {{ tight }}, and a loose one above {{ loose }}. The control region runs from {{ control[0] }} to {{ control[1] }} of missing momentum, and the validation region from there to {{ slices[3] }}. The signal region begins at {{ thresholds[0] }}, {{ thresholds[1] }} or {{ thresholds[2] }}, whichever has the best expected sensitivity [D2].

      # Method

      A profile likelihood of the count gives the significance and the CLs limit, by asymptotic formulae. There is one signal, and so no look-elsewhere effect.

      # Blinding

      Candidates that are not loose are hidden above the validation region. Asimov data stand in for them until a tenth is opened.

      # Systematic uncertainties

      The background has those of the loose count, the transfer factor and its extrapolation. The last is the deviation in the highest validation slice, or that slice's precision if it is larger [D3]. The signal has those of the luminosity, the photon efficiency, the missing momentum scale and its sample's size.

      # Reference analyses

      No real search applies to a toy [L1].

      # Results

      There are none yet.

      # Validation

      The control region's transfer factor must predict the validation region, and injected signals must come back.

      # Open issues

      None.

      # Code

      `inputs.py` records what is given.

  "2":
    module: samples
    log: Counted rows and events, and compared the isolation of the samples. The strategy stands.
    code: |
      """The samples and their inventory."""

      import barn
      import numpy as np
      from inputs import CONTROL, ENERGY
      from tools import load, shapes

      BLINDED, SIGNAL = load("data", blinded=True), load("signal")

      named = {"Blinded data": BLINDED, "Signal": SIGNAL}
      rows = [[name, len(each), len(np.unique(each["event"]))] for name, each in named.items()]
      barn.table("inventory", ["Sample", "Rows", "Distinct events"], rows)
      isolation = {
          "Pseudo-data, control region": BLINDED["iso"][BLINDED["met"] < CONTROL[1]],
          "Signal": SIGNAL["iso"],
      }
      heading = f"Simulation ({ENERGY} TeV)"
      shapes("isolation", isolation, np.arange(0.0, 21), "Isolation sum [GeV]", heading)
    artifact: |
      # Summary

      The simulated files hold what the question says, and the strategy stands.

      # Method

      Rows and distinct events were counted in each file.

      # Inventory

      {{ inventory }}

      Table: The samples. Both hold only the events that passed the trigger. {#tbl:inventory}

      # Data quality

      No event repeats in @tbl:inventory, and every value could be read.

      # Results

      Isolation separates photons from jets (@fig:isolation).

      ![The isolation sum of the signal, and of pseudo-data in the control region. Hardly any signal is loose.](figures/isolation.png){#fig:isolation}

      # Validation

      The pseudo-data begin at the lower edge of the control region.

      # Strategy

      It needs no change.

      # Open issues

      None.

      # Code

      `samples.py` reads the samples.

  "3":
    module: selection
    log: Measured the transfer factor, tested it in the validation slices, and compared the thresholds.
    code: |
      """The regions, the background estimate and its tests. All of it uses the blinded view."""

      import barn
      import numpy as np
      from inputs import (
          BENCHMARK, CONTROL, ENERGY, GENERATED, LOOSE, LUMINOSITY, SLICES, THRESHOLDS, TIGHT, chosen,
      )
      from samples import BLINDED, SIGNAL
      from tools import load, stack

      MET_MIN = chosen("met_min", 200, "Threshold of the signal region")
      VERY_LOOSE = chosen("very_loose", 10, "Isolation sum that splits the loose candidates")


      def count(events, low, high=np.inf, iso=(-np.inf, TIGHT), scale=1.0):
          """Tight candidates in a range of missing momentum, unless `iso` gives another range."""
          met = scale * events["met"]
          inside = (met >= low) & (met < high) & (events["iso"] > iso[0]) & (events["iso"] < iso[1])
          return int(inside.sum())


      def loose(events, low, high=np.inf):
          return count(events, low, high, iso=(LOOSE, np.inf))


      def ratio(above, below):
          """Of two independent counts, with its relative uncertainty."""
          return above / below, np.sqrt(1 / above + 1 / below)


      def transfer(low, high):
          return ratio(count(BLINDED, low, high), loose(BLINDED, low, high))


      def closure(edges):
          """Observed over predicted tight candidates in each slice, with its uncertainty."""
          factor, factor_error = transfer(*CONTROL)
          measured = np.array([transfer(low, high) for low, high in zip(edges, edges[1:])])
          values = measured[:, 0] / factor
          return values, values * np.hypot(measured[:, 1], factor_error)


      FACTOR, FACTOR_ERROR = transfer(*CONTROL)
      barn.result("transfer_factor", FACTOR, kind="statistic", uncertainty=FACTOR * FACTOR_ERROR)
      values, errors = closure(SLICES)
      barn.result("validation", values, kind="closure", truth=np.ones(len(values)), uncertainty=errors)
      EXTRAPOLATION = barn.result("extrapolation", max(abs(values[-1] - 1), errors[-1]), kind="statistic")


      def loose_shape(low, high=np.inf):
          near = count(BLINDED, low, high, iso=(LOOSE, VERY_LOOSE))
          return ratio(near, count(BLINDED, low, high, iso=(VERY_LOOSE, np.inf)))


      (far, far_error), (near, near_error) = loose_shape(SLICES[-1]), loose_shape(*CONTROL)
      error = far / near * np.hypot(far_error, near_error)
      barn.result("loose_shape", far / near, kind="closure", truth=1.0, uncertainty=error)

      total = GENERATED
      WEIGHT = barn.normalisation(
          "signal",
          LUMINOSITY * BENCHMARK / total,
          luminosity="luminosity",
          cross_section="benchmark",
          sum_of_weights=total,
      )


      def yields(threshold):
          """The benchmark signal, the background and its uncertainty."""
          number = loose(BLINDED, threshold)
          error = np.sqrt(1 / number + FACTOR_ERROR**2 + EXTRAPOLATION**2)
          return WEIGHT * count(SIGNAL, threshold), FACTOR * number, FACTOR * number * error


      rows = []
      for threshold in THRESHOLDS:
          s, b, error = yields(threshold)
          rows.append([threshold, s, (b, error), s / np.sqrt(b + error**2)])
      barn.table("candidates", ["Threshold [GeV]", "Signal", "Background", "Sensitivity"], rows)

      s, b, error = yields(MET_MIN)
      barn.result("signal_yield", s, kind="expected")
      barn.result("background_yield", b, kind="expected", uncertainty=error)
      barn.result("efficiency", count(SIGNAL, MET_MIN) / total, kind="expected")
      rows = [
          ["Generated", GENERATED],
          ["Trigger", len(SIGNAL)],
          ["Tight photon", count(SIGNAL, 0)],
          ["Missing momentum", count(SIGNAL, MET_MIN)],
      ]
      barn.table("cutflow", ["Cut", "Signal events"], rows, role="cutflow")

      ranges = {"Control": CONTROL, "Validation": (SLICES[0], SLICES[-1])}
      rows = [
          [name, loose(BLINDED, *each), count(BLINDED, *each), WEIGHT * count(SIGNAL, *each)]
          for name, each in ranges.items()
      ]
      rows.append(["Signal", loose(BLINDED, MET_MIN), None, s])
      barn.table("regions", ["Region", "Loose data", "Tight data", "Tight signal"], rows)
      barn.result("loose_signal", WEIGHT * loose(SIGNAL, MET_MIN), kind="expected")

      edges = np.arange(50.0, 301, 25)
      bins = list(zip(edges, [*edges[1:-1], np.inf]))
      DATA = load("data")
      number = np.array([loose(BLINDED, *each) for each in bins])
      stack(
          "spectrum",
          edges,
          np.array([count(DATA, *each) for each in bins]),
          {"Jets": barn.fraction * FACTOR * number},
          barn.fraction * FACTOR * np.sqrt(number),
          (SLICES[-1], edges[-1]) if barn.view == "blinded" else None,
          "Missing transverse momentum [GeV]",
          rf"Simulation, {barn.fraction * LUMINOSITY:g} pb$^{{-1}}$ ({ENERGY} TeV)",
          signal=barn.fraction * WEIGHT * np.array([count(SIGNAL, *each) for each in bins]),
      )
    artifact: |
      # Summary

      The signal region holds tight photons with more than {{ met_min }} of missing momentum. We expect {{ background_yield }} background events there, and {{ signal_yield }} from the benchmark. The estimate closes in the validation region. All samples are simulated.

      # Method

      A tight photon has an isolation sum below {{ tight }}, which keeps nearly all the signal (@fig:isolation). A loose one has more than {{ loose }}. The background is the loose count times the transfer factor, tight over loose in the control region, which is {{ transfer_factor }}.

      ![The isolation sum of the signal, and of pseudo-data in the control region. Hardly any signal is loose.](figures/isolation.png){#fig:isolation}

      # Cutflow

      The signal's efficiency is {{ efficiency }} (@tbl:cutflow).

      {{ cutflow }}

      Table: Unweighted signal events after each cut. {#tbl:cutflow}

      # Regions

      The control region runs from {{ control[0] }} to {{ control[1] }}, and the validation region from there to {{ slices[3] }}, so that no event is in two regions. The benchmark adds little to either (@tbl:regions), and {{ loose_signal }} events to the loose count of the signal region. That is neglected.

      {{ regions }}

      Table: Events in each region. Tight data in the signal region are left out. {#tbl:regions}

      # Results

      @tbl:candidates compares the thresholds by the signal over the total uncertainty of the background count. We take the best, {{ met_min }}.

      {{ candidates }}

      Table: Expected yields and sensitivity for each threshold. {#tbl:candidates}

      # Closure

      In the three validation slices, in rising order, observed over predicted is {{ validation[0] }}, {{ validation[1] }} and {{ validation[2] }}. The last slice sets the uncertainty of the extrapolation, {{ extrapolation | percent }}: the larger of its deviation and its precision.

      ![Missing momentum of tight photons, with the background that the loose ones predict. The last bin holds the overflow, and the highest bins are blinded.](figures/spectrum.png){#fig:spectrum}

      # Validation

      @fig:spectrum shows the prediction. Above the validation region only loose candidates can be seen. There, the ratio of those below to those above an isolation sum of {{ very_loose }} is {{ loose_shape }} times that in the control region.

      # Open issues

      The signal's uncertainties follow in phase 4a.

      # Code

      `selection.py` holds the regions, the estimate and its tests.

  4a:
    module: inference
    log: Wrote the likelihood and its workspace, and ran the injections.
    code: |
      """The likelihood, the significance and the limit. Its parameter mu is one for the benchmark."""

      from math import erfc, log, sqrt

      import barn
      import numpy as np
      from iminuit import Minuit
      from inputs import BENCHMARK, GENERATED, LUMINOSITY_ERROR, PHOTON_ERROR, SCALE_ERROR, given
      from samples import BLINDED, SIGNAL
      from selection import DATA, EXTRAPOLATION, FACTOR_ERROR, MET_MIN, count, loose, yields

      LEVEL = given("level", 0.95, "Confidence level")
      S, B, B_ERROR = (barn.fraction * each for each in yields(MET_MIN))
      LOOSE_COUNT = loose(BLINDED, MET_MIN)

      up, nominal, down = (count(SIGNAL, MET_MIN, scale=1 + k * SCALE_ERROR) for k in (1, 0, -1))
      of_signal = {
          "Luminosity": LUMINOSITY_ERROR,
          "Photon efficiency": PHOTON_ERROR,
          "Missing momentum scale": (up - down) / 2 / nominal,
          "Size of the signal sample": sqrt(1 / nominal - 1 / GENERATED),
      }
      of_background = {"Transfer factor": FACTOR_ERROR, "Extrapolation": EXTRAPOLATION}
      DS, DB = (float(np.linalg.norm(list(each.values()))) for each in (of_signal, of_background))


      def expectation(mu, alpha=0.0, beta=0.0, gamma=1.0):
          """The tight count, the loose count and the two auxiliary measurements."""
          return mu * S * (1 + DS * alpha) + gamma * B * (1 + DB * beta), gamma * LOOSE_COUNT, alpha, beta


      def deviance(seen, mean):
          mean = max(mean, 1e-9)
          return 2 * (mean - seen + (seen * log(seen / mean) if seen else 0))


      def fit(data, mu=None):
          def cost(mu, alpha, beta, gamma):
              tight, number, _, _ = expectation(mu, alpha, beta, gamma)
              counts = deviance(data[0], tight) + deviance(data[1], number)
              return counts + (alpha - data[2]) ** 2 + (beta - data[3]) ** 2

          minuit = Minuit(cost, mu=0.5 if mu is None else mu, alpha=0, beta=0, gamma=1)
          minuit.fixed["mu"], minuit.tol = mu is not None, 1e-3
          return minuit.migrad()


      def tail(z):
          return erfc(z / sqrt(2)) / 2


      class Test:
          """Asymptotic tests on one data set. With one bin, a free mu fits an excess exactly."""

          def __init__(self, data):
              self.data, self.null = data, fit(data, 0.0)
              self.asimov = expectation(*self.null.values)
              self.best = max(0.0, (data[0] - B) / S)
              self.significance = sqrt(self.null.fval) if self.best else 0.0

          def cls(self, mu, band=None):
              """Observed, or expected at `band` standard deviations."""
              a = sqrt(fit(self.asimov, mu).fval)
              if band is not None:
                  return tail(a - band) / tail(-band)
              q = fit(self.data, mu).fval - (0 if self.best else self.null.fval)
              q = max(q, 0.0) if mu > self.best else 0.0
              z = sqrt(q) if q <= a**2 else (q + a**2) / (2 * a)
              return tail(z) / tail(z - a)

          def limit(self, band=None):
              low, high = 0.0, self.best + 6 * sqrt(B + B_ERROR**2 + 1) / S
              for _ in range(12):
                  middle = (low + high) / 2
                  low, high = (middle, high) if self.cls(middle, band) > 1 - LEVEL else (low, middle)
              return (low + high) / 2


      def in_fb(mu):
          return mu * BENCHMARK * 1000


      blind = barn.view == "blinded"
      N = B if blind else barn.result("observed", count(DATA, MET_MIN), kind="count")
      nominal_test, test = Test(expectation(0.0)), Test((N, LOOSE_COUNT, 0.0, 0.0))
      barn.fit("background_only", test.null.hesse())
      barn.result("background", B, kind="expected", uncertainty=B_ERROR)
      barn.result("signal", S, kind="expected", uncertainty=S * DS)
      barn.result("significance", test.significance, kind="statistic")
      barn.result("expected_significance", Test(expectation(1.0)).significance, kind="expected")
      mu_limit = barn.result("mu_limit", test.limit(), kind="limit", cl=LEVEL)
      barn.result("limit", in_fb(mu_limit), kind="limit", cl=LEVEL, unit="fb")
      band = [in_fb(nominal_test.limit(k)) for k in (-2, -1, 0, 1, 2)]
      barn.result("expected_limit", band[2], kind="limit", cl=LEVEL, band=band, unit="fb")
      barn.result("benchmark_cls", test.cls(1.0), kind="statistic")
      if not blind:
          barn.result("excess", (N - B) / sqrt(B + B_ERROR**2), kind="statistic")
          barn.result("beta_pull", test.null.values["beta"], kind="statistic")
          barn.result("gamma_pull", (test.null.values["gamma"] - 1) * sqrt(LOOSE_COUNT), kind="statistic")

      rows = [["Loose count", "Background", 100 / sqrt(LOOSE_COUNT)]]
      rows += [[name, "Background", 100 * size] for name, size in of_background.items()]
      rows += [[name, "Signal", 100 * size] for name, size in of_signal.items()]
      barn.table("budget", ["Source", "Acts on", "Effect on the yield [%]"], rows, role="systematics")

      truths = [0.0, 1.0, 2.0, 5.0]
      found = [fit(expectation(truth)).values["mu"] for truth in truths]
      tolerance = np.full(len(truths), sqrt(B + B_ERROR**2) / S / 10)
      barn.result("injected", found, kind="closure", truth=truths, uncertainty=tolerance, asimov=True)


      def shifted(name, size, error):
          shifts = {"hi_data": [size * (1 + error)], "lo_data": [size * (1 - error)]}
          return {"name": name, "type": "histosys", "data": shifts}


      strength = {"name": "mu", "type": "normfactor", "data": None}
      counted = {"name": "gamma", "type": "shapesys", "data": [B / sqrt(LOOSE_COUNT)]}
      samples = [
          {"name": "signal", "data": [S], "modifiers": [strength, shifted("alpha", S, DS)]},
          {"name": "jets", "data": [B], "modifiers": [counted, shifted("beta", B, DB)]},
      ]
      config = {"poi": "mu", "parameters": [{"name": "mu", "bounds": [[0, 30]]}]}
      workspace = {
          "version": "1.0.0",
          "channels": [{"name": "signal_region", "samples": samples}],
          "observations": [{"name": "signal_region", "data": [N]}],
          "measurements": [{"name": "search", "config": config}],
      }
      claims = {"limit": "mu_limit", "significance": "significance"}
      barn.likelihood("counting", workspace, data="asimov" if blind else "observed", results=claims)
    artifact: |
      # Summary

      With no signal, the expected 95% CL limit is {{ expected_limit.value }}. The benchmark would give a significance of {{ expected_significance }}. These come from Asimov data, and all samples are simulated.

      # Method

      The signal region and the background estimate are those of phase 3 (@fig:spectrum). On the blinded view the tight count is replaced by the expected background. On the other views it is the observed one, and both predictions are scaled to the view's share.

      ![Missing momentum of tight photons, with the background that the loose ones predict. The last bin holds the overflow, and the highest bins are blinded.](figures/spectrum.png){#fig:spectrum}

      # Likelihood

      $$\mathcal{L} = \mathrm{Pois}(n \mid \mu s (1 + \delta_s \alpha) + \gamma b (1 + \delta_b \beta))\,\mathrm{Pois}(m \mid \gamma m)\,G(\alpha)\,G(\beta)$$ {#eq:likelihood}

      In @eq:likelihood, $n$ and $m$ are the tight and loose counts, $s$ is the benchmark's yield of {{ signal }}, and $b$ the background of {{ background }}. $G$ is a unit Gaussian. The workspace is published. One bin leaves no goodness of fit, and Asimov data pull no parameter.

      # Systematic uncertainties

      The loose count has its Poisson term. The transfer factor's statistical uncertainty and the extrapolation add in quadrature to $\delta_b$. The luminosity, the photon efficiency, a change of the missing momentum scale by {{ scale_error | percent }} and the size of the sample add to $\delta_s$. @tbl:budget lists them.

      {{ budget }}

      Table: The relative uncertainties of the two yields. {#tbl:budget}

      # Results

      The expected limit is {{ expected_limit.value }}. Its 68% band runs from {{ expected_limit.band[1] }} to {{ expected_limit.band[3] }}, and its 95% band from {{ expected_limit.band[0] }} to {{ expected_limit.band[4] }}. With no signal the benchmark would have a CLs of {{ benchmark_cls }}{% if benchmark_cls < 0.05 %}, so we expect to exclude it{% endif %}.

      # Closure

      Asimov data with no signal, and with one, two and five times the benchmark, give signal strengths of {{ injected[0] }}, {{ injected[1] }}, {{ injected[2] }} and {{ injected[3] }}. The uncertainty is the tolerance, a tenth of the fit's own. That tests the fit alone.

      # Validation

      In the validation slices, observed over predicted is {{ validation[0] }}, {{ validation[1] }} and {{ validation[2] }}. The background is large enough for asymptotic formulae on all the data. On a tenth they are only approximate.

      # Open issues

      None.

      # Code

      `inference.py` holds the likelihood and the tests. It runs unchanged on every view.

  4b:
    log: Read the sealed run on a tenth of the data. Nothing was changed.
    artifact: |
      # Summary

      A tenth of the simulated pseudo-data holds {{ observed }} events in the signal region, for a background of {{ background }}. So few events test the machinery, and not the physics.

      # Method

      The code of phase 4a ran unchanged on a subsample that was drawn by a hash of each event's identity.

      # Results

      The significance is {{ significance }}, and the limit {{ limit.value }}.

      # Comparison

      The expected limit is {{ expected_limit.value }} on this subsample, and {{ p4a.expected_limit.value }} on all the data.

      # Validation

      The fit converges, and @fig:spectrum compares the yields with a tenth of the prediction.

      ![Missing momentum of tight photons in the subsample, with the predicted background. The last bin holds the overflow.](figures/spectrum.png){#fig:spectrum}

      # Unblinding checklist

      The background is validated, the systematic uncertainties are those of the strategy, the fit is stable and injected signals come back. No finding is open.

      # Open issues

      None.

      # Code

      It is unchanged.

  4c:
    log: Read the sealed run on all the data. Nothing was changed.
    artifact: |
      # Summary

      The signal region holds {{ observed }} events, for a background of {{ background }}. {% if significance < 2 %}There is no significant excess.{% else %}There is an excess.{% endif %} The 95% CL limit is {{ limit.value }}. All samples are simulated.

      # Method

      The tight photons above {{ met_min }} of missing momentum were counted in all the pseudo-data, and fitted with the likelihood of phase 4a.

      # Results

      The significance is {{ significance }}. The limit is {{ limit.value }}, where {{ expected_limit.value }} was expected. The benchmark has a CLs of {{ benchmark_cls }}, so it is {% if benchmark_cls < 0.05 %}excluded{% else %}not excluded{% endif %} at 95% CL. @fig:spectrum shows the events.

      ![Missing momentum of tight photons in all the pseudo-data, with the predicted background and the benchmark. The last bin holds the overflow.](figures/spectrum.png){#fig:spectrum}

      # Comparison

      Phase 4a expected a limit of {{ p4a.expected_limit.value }}. The 68% band of the expected limit runs from {{ expected_limit.band[1] }} to {{ expected_limit.band[3] }}, and the 95% band from {{ expected_limit.band[0] }} to {{ expected_limit.band[4] }}. The count differs from the background by {{ excess }} standard deviations. The subsample of phase 4b held {{ p4b.observed }} events, for {{ p4b.background }}.

      # Validation

      The background-only fit converges. It pulls the transfer factor with its extrapolation by {{ beta_pull }} standard deviations, and the loose count by {{ gamma_pull }}. One bin leaves no other goodness of fit.

      # Changes since approval

      There are none.

      # Open issues

      None.

      # Code

      `inference.py` gives the results.

note: |
  ---
  title: 'A search for a photon with missing momentum, in a toy simulation'
  abstract: |
    We search for a heavy particle that decays to a photon and something invisible, in {{ luminosity }} of simulated collisions at {{ energy }}. {% if observed is defined %}We count {{ observed }} events for a background of {{ background }}. The 95% CL limit on the cross-section times branching fraction is {{ limit.value }}, and the benchmark is {% if benchmark_cls < 0.05 %}excluded{% else %}not excluded{% endif %}.{% else %}The signal region is still blinded. The expected 95% CL limit on the cross-section times branching fraction is {{ expected_limit.value }}.{% endif %}
  ---

  # Introduction

  A heavy particle that decays to a photon and an invisible one would give isolated photons with large missing transverse momentum. We count such events, estimate the background from the data, and test one benchmark, of {{ benchmark }}.

  # Data and simulation

  Everything is a toy simulation, the pseudo-data too. They have a luminosity of {{ luminosity }}. Of the signal, {{ generated }} events were generated. The background is not simulated separately.

  # Event selection

  An event has passed the trigger and has one photon candidate. A tight candidate has an isolation sum below {{ tight }}, and a loose one above {{ loose }} (@fig:isolation). The signal region holds tight candidates with more than {{ met_min }} of missing momentum. That threshold had the best expected sensitivity of three candidates. The signal's efficiency is {{ efficiency }} (@tbl:cutflow).

  ![The isolation sum of the signal, and of pseudo-data in the control region. Hardly any signal is loose.](figures/isolation.png){#fig:isolation}

  {{ cutflow }}

  Table: Unweighted signal events after each cut. {#tbl:cutflow}

  # Background

  The only background is jets that are taken for photons. It is the loose count times a transfer factor, {{ transfer_factor }}, which is tight over loose candidates between {{ control[0] }} and {{ control[1] }} of missing momentum. For the whole luminosity that gives {{ background_yield }} events in the signal region, where the benchmark would add {{ signal_yield }}. The signal's share of the loose count is negligible.

  # Systematic uncertainties

  The background has the statistical uncertainties of the loose count and of the transfer factor. The uncertainty of the extrapolation is the larger of the deviation and the precision of the highest validation slice. The signal has those of the luminosity, the photon efficiency, the sample's size, and a change of the missing momentum scale by {{ scale_error | percent }}. @tbl:budget gives their effects.

  {{ budget }}

  Table: The relative uncertainties of the two yields. {#tbl:budget}

  # Statistical method

  With $n$ tight and $m$ loose candidates above the threshold, the likelihood is

  $$\mathcal{L} = \mathrm{Pois}(n \mid \mu s (1 + \delta_s \alpha) + \gamma b (1 + \delta_b \beta))\,\mathrm{Pois}(m \mid \gamma m)\,G(\alpha)\,G(\beta).$$ {#eq:likelihood}

  Here $s$ and $b$ are the yields of the benchmark and the background, $\mu$ is the signal strength and $G$ a unit Gaussian. The parameter $\gamma$ carries the loose count's uncertainty, and the others add in quadrature to $\delta_s$ and $\delta_b$. The significance and the CLs limit come from the profile of @eq:likelihood, by asymptotic formulae [@asymptotic]. There is one signal, and so no look-elsewhere effect.

  # Validation

  In three equal slices between {{ slices[0] }} and {{ slices[3] }}, observed over predicted is {{ validation[0] }}, {{ validation[1] }} and {{ validation[2] }}. Above them, the ratio of loose candidates below to those above an isolation sum of {{ very_loose }} is {{ loose_shape }} times that in the control region. The fit recovers signals that are injected into Asimov data.

  # Results

  @fig:spectrum shows the missing momentum. {% if observed is defined %}The signal region holds {{ observed }} events for a background of {{ background }}, a significance of {{ significance }}. The limit is {{ limit.value }}.{% else %}On Asimov data with no signal, which stand in for the blinded count, the significance is {{ significance }} and the limit {{ limit.value }}.{% endif %} The expected limit is {{ expected_limit.value }}, with a 68% band from {{ expected_limit.band[1] }} to {{ expected_limit.band[3] }}. The benchmark would give a significance of {{ expected_significance }}.

  ![Missing momentum of tight photons, with the background that the loose ones predict and the benchmark. The last bin holds the overflow.](figures/spectrum.png){#fig:spectrum}

  # Comparison with the benchmark

  {% if observed is defined %}The benchmark has a CLs of {{ benchmark_cls }}.{% else %}With no signal, the benchmark would have a CLs of {{ benchmark_cls }}.{% endif %} No real search applies to a toy.

  # Conclusions

  {% if observed is defined %}{% if significance < 2 %}There is no significant excess.{% else %}The data exceed the background.{% endif %} The benchmark is {% if benchmark_cls < 0.05 %}excluded{% else %}not excluded{% endif %} at 95% CL.{% else %}The search is expected to reach {{ expected_limit.value }}.{% endif %}

  # Limitations

  The detector and the background are those of a toy. The transfer factor cannot be tested with tight candidates in the signal region itself, and the limit holds only for the benchmark's kinematics.
