"""Names that may hold digits without being numbers."""

import re
from pathlib import Path

from attobarn.analysis.state.folder import Analysis


def identifiers(analysis: Analysis) -> set[str]:
    names = {analysis.config.name}
    for name, sample in analysis.views("blinded").samples.items():
        names |= {name, *sample.files, *(Path(file).stem for file in sample.files)}
        names.update(*sample.report.columns.values())
    return {name for name in names if re.search(r"\d", name) and re.search(r"[^\W\d]", name)}
