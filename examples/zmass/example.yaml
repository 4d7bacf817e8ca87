format: 1
downloads:
  Zmumu_Run2011A.csv:
    url: https://raw.githubusercontent.com/cms-opendata-education/cms-jupyter-materials-english/fd23734a71b863d944d44f7dbe9c0d0261c5302b/Data/Zmumu_Run2011A.csv
    sha256: 034523c045a55633a91fb5df6b67638636c389e20e66a03b7361309058bf02a8
analysis:
  type: measurement
  simulated: false
  secret: amber-lattice-heron
  credit: >-
    Data: the CMS Collaboration, derived by T. McCauley (CERN Open Data record 545, CC0), as
    distributed by CMS Open Data Education (CC BY 4.0).
  results: [z_mass]
  samples:
    dimuon:
      kind: data
      description: Muon pairs recorded by CMS at 7 TeV in 2011, one event a row.
      files: [resources/Zmumu_Run2011A.csv]
      event_id: [Run, Event]
      blind: {scale: [pt1, pt2], within: 0.02}
