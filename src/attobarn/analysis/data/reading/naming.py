"""What the name of a file, a histogram or a column says of where its contents come from."""

import re

_OBSERVED = re.compile(
    r"\b(data|n?obs|dataobs|ndata|hdata|observed|observations?|collisions?|period|run 20\d\d"
    r"|(double|single) (mu|muon|e|eg|ele|electron|photon)|egamma|jet ht)\b"
)
_SIMULATED = re.compile(
    r"\b(mc|monte ?carlo|\w*sim|simul\w+|gen|generated|truth|toys?|pseudo\w*|asimov|expected|exp"
    r"|templates?|(sig|signals?)(?! region)|bkg|bkgs|bg|backgrounds?|pythia|herwig|sherpa|powheg"
    r"|madgraph|mg 5|amcatnlo|delphes|geant|qcd|dy\w*|drell ?yan|tt|t? ?tbar|ttbar|top|diboson"
    r"|[wz] ?jets|h?(ww|wz|zz)|z ?(ee|mumu|tautau|ll|prime)|higgs|gg ?[fh]|vbf|tt ?[hwz]|susy)\b"
)
# The observed spectra of these are measured elsewhere, and come with corrections.
_CONDITIONS = re.compile(r"\b(pile ?up|pu|lumi\w*|eff\w*|trig\w*|pass\w*|fail\w*|calib\w*)\b")


def words(name: str) -> str:
    """`hData_2012B` is `h data 2012 b`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()


def is_condition(name: str) -> bool:
    return bool(_CONDITIONS.search(words(name)))


def says_simulated(name: str) -> bool:
    return any(_SIMULATED.search(text) for text in (words(name), name.lower().replace("_", " ")))


def says_observed(name: str) -> bool:
    return bool(_OBSERVED.search(words(name))) and not says_simulated(name)
