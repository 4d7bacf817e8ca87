format: 1
downloads:
  output-DATA-1.root:
    url: https://raw.githubusercontent.com/alintulu/2011-jet-inclusivecrosssection-analysis/d0d7a76e1c936c47ee8ce332c150526b9d6a508e/jetphys/outputs/output-DATA-1.root
    sha256: 95e7f587aa7a76b53768e59228f36dd26893c434b67ad567a05bc23b10010d09
  output-MC-1.root:
    url: https://raw.githubusercontent.com/alintulu/2011-jet-inclusivecrosssection-analysis/d0d7a76e1c936c47ee8ce332c150526b9d6a508e/jetphys/outputs/output-MC-1.root
    sha256: 4100549b1db73617a7ed47987ed09c20605dfc762ed87d186fa2b272e5dca2d7
analysis:
  type: measurement
  simulated: false
  secret: cobalt-meadow-plover
  credit: >-
    Data: the CMS Collaboration (CERN Open Data record 21, doi:10.7483/OPENDATA.CMS.UP77.P6PQ, CC0).
    Histograms: the repository alintulu/2011-jet-inclusivecrosssection-analysis (GPL-3.0), which
    builds on M. Voutilainen's jetphys code.
  results: [spectrum]
  samples:
    jets:
      kind: data
      description: Histograms of jets recorded by CMS at 7 TeV in 2011, for each trigger.
      files: [resources/output-DATA-1.root]
      histograms: [Eta_0.0-0.5/*]
      blind: [hpt.x >= 507, hpt_pre.x >= 507]
      aux_histograms: [hlumi, hpt_g0tw]
    pythia:
      kind: mc
      description: The same histograms for Pythia 6 with the tune Z2, and those of its generator jets.
      files: [resources/output-MC-1.root]
      histograms: [Eta_0.0-0.5/*]
