"""The phases, which are the same for both kinds of analysis."""

from attobarn.analysis.state.phases import KINDS

PHASES = KINDS["measurement"].phases
find_phase = KINDS["measurement"].find
