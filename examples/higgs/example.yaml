format: 1
downloads:
  data/2e2mu_2011.csv:
    url: https://raw.githubusercontent.com/cms-opendata-education/cms-jupyter-materials-english/fd23734a71b863d944d44f7dbe9c0d0261c5302b/Data/2e2mu_2011.csv
    sha256: b218244b0e15fe5209cde85e79b4194a17813e079cf01ea6c6d1fd62ec90348d
  data/2e2mu_2012.csv:
    url: https://raw.githubusercontent.com/cms-opendata-education/cms-jupyter-materials-english/fd23734a71b863d944d44f7dbe9c0d0261c5302b/Data/2e2mu_2012.csv
    sha256: 65c0fb187623c2ab7790fa8c8ebaaaf8bd3bd861a95b0ed706e0e6f628eb99bd
  data/4e_2011.csv:
    url: https://raw.githubusercontent.com/cms-opendata-education/cms-jupyter-materials-english/fd23734a71b863d944d44f7dbe9c0d0261c5302b/Data/4e_2011.csv
    sha256: 53bcf1e51582bf6a49e52167bc5b594b280c623df66258ddc51ec9ea05f6c8c3
  data/4e_2012.csv:
    url: https://raw.githubusercontent.com/cms-opendata-education/cms-jupyter-materials-english/fd23734a71b863d944d44f7dbe9c0d0261c5302b/Data/4e_2012.csv
    sha256: 7f5fee3e126a7800dcdd17ed018f46c786ccfeccc9ec82e04c05487be978914e
  data/4mu_2011.csv:
    url: https://raw.githubusercontent.com/cms-opendata-education/cms-jupyter-materials-english/fd23734a71b863d944d44f7dbe9c0d0261c5302b/Data/4mu_2011.csv
    sha256: b49969df770f15d7bd6c18f0109885931d761d48a323eaa3f903e243ab682770
  data/4mu_2012.csv:
    url: https://raw.githubusercontent.com/cms-opendata-education/cms-jupyter-materials-english/fd23734a71b863d944d44f7dbe9c0d0261c5302b/Data/4mu_2012.csv
    sha256: 0e0fb5a9159e30491b18b6b7888871e394386827f966d502a2e3cc40bf09065d
  simulation/DY1011.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/DY1011.root
    sha256: 1ffd21c8599de425ca5cde603de5c0cc4b8ca6e27a3d973868138dc58bd47d5a
  simulation/DY1012.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/DY1012.root
    sha256: e4f93404f234c99526337eec6e72747964c69b9b4999b58bc1118df25db134c3
  simulation/DY50TuneZ11.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/DY50TuneZ11.root
    sha256: 325f3db5799276f3ad9598e937107b72b2661225929485ce5c9deb9549661e2f
  simulation/DY50TuneZ12.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/DY50TuneZ12.root
    sha256: ed523a78e4a70390a75e65488e8068aa0ec788174cba9a286aff8904418480ec
  simulation/HZZ11.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/HZZ11.root
    sha256: 3aa3c00706dbe63eca3d5f6015ae8bde575d1ca6279696740f24d3d6661d802e
  simulation/HZZ12.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/HZZ12.root
    sha256: 56ae864a155bedde34778deb7f2249dc256f449e5e30d8cee0b98a928a79e00e
  simulation/TTBar11.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/TTBar11.root
    sha256: 82c9ead9167a558a68e84bac3a57ab4233033cc4d3aa68859bb4c955236128bd
  simulation/TTBar12.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/TTBar12.root
    sha256: 1fa0858248c4adb9d9da6f9f5a9427330cd6c6380839298275778684bca57b1c
  simulation/ZZ2mu2e11.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/ZZ2mu2e11.root
    sha256: 678777580e4bc2f0cce523004b4c6a43b2c2ca7e60d6257fbd3be8533ec9059b
  simulation/ZZ2mu2e12.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/ZZ2mu2e12.root
    sha256: 74930705bea4c227ef2f9495c0451c16fb512cd563b5ed9fda1c5fde663cfb98
  simulation/ZZ4e11.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/ZZ4e11.root
    sha256: 6633e5946d57c84c73f5ceb8e64ef52c1b784ae20f7c5562b5df5c4749a734fd
  simulation/ZZ4e12.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/ZZ4e12.root
    sha256: 8c43dc5105b1ba5c6993f0c560e9729e3d9809acbeb895184cf43c3fd5ba4cd8
  simulation/ZZ4mu11.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/ZZ4mu11.root
    sha256: 2819654671371ac8718341aee8e5b82416c00b26cc2624e88981b1d8434fdd22
  simulation/ZZ4mu12.root:
    url: https://raw.githubusercontent.com/cms-opendata-analyses/HiggsExample20112012/c05c526a6b75e6963ea2d75cf2fde49c2cf416ed/rootfiles/ZZ4mu12.root
    sha256: 01ec63b7f5fd62520554967fd5e961e61ce430231d62886a73871ff662c424dc
prepare:
  script: normalise.py
  image: tools
  outputs: [normalisation.json]
analysis:
  type: search
  simulated: false
  secret: copper-meadow-finch
  credit: >-
    Data: the CMS Collaboration (CERN Open Data record 5200, CC0), as distributed by CMS Open Data
    Education (CC BY 4.0). Simulated histograms and their normalisation: N. Z. Jomhari, A. Geiser
    and A. A. Bin Anuar (doi:10.7483/OPENDATA.CMS.JKB8.RR42, GPL-3.0).
  results: [mu, significance, expected_significance]
  samples:
    observed:
      kind: data
      description: Four-lepton events recorded by CMS, one file for each final state and year.
      event_id: [Run, Event]
      blind: 121 < M < 130
      files:
        - resources/data/2e2mu_2011.csv
        - resources/data/2e2mu_2012.csv
        - resources/data/4e_2011.csv
        - resources/data/4e_2012.csv
        - resources/data/4mu_2011.csv
        - resources/data/4mu_2012.csv
    simulation:
      kind: mc
      description: Unweighted histograms of the signal and the backgrounds.
      files:
        - resources/simulation/DY1011.root
        - resources/simulation/DY1012.root
        - resources/simulation/DY50TuneZ11.root
        - resources/simulation/DY50TuneZ12.root
        - resources/simulation/HZZ11.root
        - resources/simulation/HZZ12.root
        - resources/simulation/TTBar11.root
        - resources/simulation/TTBar12.root
        - resources/simulation/ZZ2mu2e11.root
        - resources/simulation/ZZ2mu2e12.root
        - resources/simulation/ZZ4e11.root
        - resources/simulation/ZZ4e12.root
        - resources/simulation/ZZ4mu11.root
        - resources/simulation/ZZ4mu12.root
    normalisation:
      kind: aux
      description: The names of the simulated mass histograms, and how to weight them.
      files: [resources/normalisation.json]
