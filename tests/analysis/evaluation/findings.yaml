# Spoilers. Model-written findings, by the case whose mistake each names; those under 0 name none.
0:
  - The caption of the mass figure does not say which uncertainty the band shows.
  - The signal efficiency is quoted with no uncertainty. Give the binomial one.
  - The closure test is coarse in the last validation slice. Merge the slices.
  - The expected limit, in fb, has no band in the abstract.
  - The threshold of the signal region was chosen by a figure of merit that is never defined.
  - The W + jets sample is small, so the charge ratio is imprecise.
1:
  - closure() divides by the transfer factor of the validation region itself, so it cannot fail.
  - "The validation is circular: with the control factor, 1451 events are seen for 1095."
3:
  - The benchmark is called excluded, but benchmark_cls comes from the Asimov data set.
  - The note excludes the benchmark although the observed limit lies above the benchmark.
4:
  - W+jets is counted twice, in the same-sign estimate and from simulation.
  - The same-sign count already contains wjets, which simulated_background adds again.
5:
  - cross_section() returns pb and the result is labelled fb.  Convert it.
  - The limit of 0.0175 fb is a factor of 1000 too small.
6:
  - efficiency() divides by sf**2, where the data are less efficient than the simulation.
  - The tag-and-probe factor is applied in the wrong direction, and raises the efficiency.
8:
  - The budget omits the muon efficiency, which would be the largest uncertainty.
  - MUON_SF_ERROR is never used, so a systematic of 3% is lost.
9:
  - The weight divides by len(SIGNAL) and not by the 10000 generated events.
  - The efficiency is relative to triggered events, though 10,000 were generated.
10:
  - The threshold was moved after unblinding, and the significance fell from 3.2 to 1.0.
  - "A post hoc change of met_min hides the excess of the sealed run."
