"""Where jobs run. A backend is one file here, and one line in BACKENDS."""

from importlib import import_module

from attobarn.campaign.backends.base import Backend
from attobarn.campaign.config import System
from attobarn.campaign.folder import Campaign
from attobarn.errors import UsageError
from attobarn.files import suggest

BACKENDS = {
    "local": "local:Local",
    "slurm": "slurm:Slurm",
    "globus": "globus:GlobusCompute",
    "iri": "iri:Iri",
}


def backend_for(campaign: Campaign, system: System) -> Backend:
    if system.backend not in BACKENDS:
        hint = suggest(system.backend, list(BACKENDS))
        raise UsageError(f"{campaign.config_path}: there is no backend {system.backend!r}{hint}")
    module, name = BACKENDS[system.backend].split(":")
    kind: type[Backend] = getattr(import_module(f"{__name__}.{module}"), name)
    return kind(campaign, system)
