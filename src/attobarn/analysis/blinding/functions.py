"""The image in which an analysis' blinding functions run."""

from attobarn.analysis.data.functions import with_functions
from attobarn.analysis.state.folder import Analysis
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import build_image


def accompanied(worker: Sandbox, analysis: Analysis) -> Sandbox:
    """A worker's container, whose blinding functions have the analysis' software."""
    config = analysis.config

    def image() -> Sandbox:
        built = analysis.image if config.image else build_image("analysis", config.packages)
        return Sandbox(built, engine=config.sandbox)

    return with_functions(worker, config.samples.values(), image)
