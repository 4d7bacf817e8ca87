"""The table of phases, as someone who adds a row meets it."""

from dataclasses import replace

import pytest

from attobarn.analysis.state.phases import PHASES, Kind


def with_row(name, folder):
    row = replace(PHASES[2], id=name, folder=folder)
    return Kind([*PHASES[:3], row, *PHASES[3:]], "Model", ["measured"])


def test_a_new_row_takes_its_place_among_the_others():
    kind = with_row("cr", "phasecr_regions")
    assert kind.find("CR").previous.id == "3"
    assert kind.find("4a").previous.folder == "phasecr_regions"


@pytest.mark.parametrize(
    ("name", "folder"), [("CR", "phaseCR_a"), ("3-b", "phase3-b_a"), ("3b", "regions")]
)
def test_a_row_that_steps_or_costs_could_not_find_is_refused(name, folder):
    with pytest.raises(ValueError, match="phaseID_NAME"):
        with_row(name, folder)
