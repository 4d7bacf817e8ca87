"""Where jobs run. A backend is one file here, and one line in BACKENDS."""

from attobarn.campaign.backends.base import Backend
from attobarn.campaign.backends.globus import GlobusCompute
from attobarn.campaign.backends.iri import Iri
from attobarn.campaign.backends.local import Local
from attobarn.campaign.backends.slurm import Slurm
from attobarn.campaign.config import System
from attobarn.campaign.folder import Campaign
from attobarn.errors import UsageError
from attobarn.files import suggest

BACKENDS: dict[str, type[Backend]] = {
    "local": Local,
    "slurm": Slurm,
    "globus": GlobusCompute,
    "iri": Iri,
}


def backend_for(campaign: Campaign, system: System) -> Backend:
    if system.backend not in BACKENDS:
        hint = suggest(system.backend, list(BACKENDS))
        raise UsageError(f"{campaign.config_path}: there is no backend {system.backend!r}{hint}")
    return BACKENDS[system.backend](campaign, system)
