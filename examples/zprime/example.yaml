format: 1
prepare:
  script: generate.py
  image: pythia
  arguments: [--seed, "1", --mass, "1400", --cross-section, "0.35"]
  outputs:
    - dimuon.parquet
    - drell_yan_400.parquet
    - drell_yan_600.parquet
    - drell_yan_800.parquet
    - drell_yan_1100.parquet
    - drell_yan_1500.parquet
    - drell_yan_2000.parquet
    - zprime_1000.parquet
    - zprime_1200.parquet
    - zprime_1400.parquet
    - zprime_1600.parquet
    - zprime_1800.parquet
    - zprime_2000.parquet
    - normalisation.json
analysis:
  type: search
  simulated: true
  secret: slate-orchard-wren
  credit: >-
    All events, the pseudo-data included, are simulated with Pythia 8.3 (C. Bierlich et al.,
    arXiv:2203.11601; GPL-2.0 or later) and a parametrised detector.
  results: [significance, global_significance, best_mass, limit]
  codebases: [pyhf]
  samples:
    dimuon:
      kind: data
      description: Simulated pseudo-data, muon pairs at 13 TeV, one event a row.
      files: [resources/dimuon.parquet]
      event_id: [run, event]
      define:
        mass: sqrt(2 * pt1 * pt2 * (cosh(eta1 - eta2) - cos(phi1 - phi2)))
      blind: mass > 800
    drell_yan:
      kind: mc
      description: Weighted Drell-Yan simulation, in slices named by their lowest true mass in GeV.
      files:
        - resources/drell_yan_400.parquet
        - resources/drell_yan_600.parquet
        - resources/drell_yan_800.parquet
        - resources/drell_yan_1100.parquet
        - resources/drell_yan_1500.parquet
        - resources/drell_yan_2000.parquet
    signal:
      kind: mc
      description: Z' simulation at each mass in GeV, weighted to 1 fb.
      files:
        - resources/zprime_1000.parquet
        - resources/zprime_1200.parquet
        - resources/zprime_1400.parquet
        - resources/zprime_1600.parquet
        - resources/zprime_1800.parquet
        - resources/zprime_2000.parquet
    normalisation:
      kind: aux
      description: Luminosity, cross-sections, the detector and the systematic uncertainties.
      files: [resources/normalisation.json]
