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
_PREDICTED = r"(mc|sim\w*|bkg|bg|background|pred\w*|exp|expected|sm|fit|model)"
_COMPARED = re.compile(
    rf"\b((data|obs|observed) ?(over|minus|to|vs|div|by)? ?{_PREDICTED}|{_PREDICTED} (over|minus) "
    r"(data|obs|observed)|pulls?|resid\w*|excess|subtracted)\b"
)
_RATIO = re.compile(r"\b(ratios?|diff|difference)\b")
_CORRECTION = re.compile(
    r"\b(sfs?|\w*factors?|k|corr\w*|\w*weight\w*|n+lo|ewk?|id|iso\w*|up|down|syst\w*|unc\w*"
    r"|accept\w*|xsecs?|cross sections?|limits?)\b"
)


def words(name: str) -> str:
    """`hData_2012B` is `h data 2012 b`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()


def says_counted(name: str) -> bool:
    """Whether it is that of a number of selected events, such as `n_sr`."""
    said = words(name)
    which = r"sr|signal|region|window|peak|sidebands?|events|evts|total|selected|blinded|hidden"
    return all(re.search(rf"\b({each})\b", said) for each in ("n|num|count|yield", which))


def is_condition(name: str) -> bool:
    return bool(_CONDITIONS.search(words(name)))


def says_simulated(name: str) -> bool:
    return any(_SIMULATED.search(text) for text in (words(name), name.lower().replace("_", " ")))


def says_observed(name: str) -> bool:
    return bool(_OBSERVED.search(words(name))) and not says_simulated(name)


def is_correction(name: str) -> bool:
    return is_condition(name) or bool(_CORRECTION.search(words(name)))


def says_compared(name: str) -> bool:
    """Whether it speaks of data held against a prediction, and not of a correction."""
    said = words(name)
    compared = _COMPARED.search(said) or (_RATIO.search(said) and not says_simulated(name))
    return bool(compared) and not is_correction(name)
