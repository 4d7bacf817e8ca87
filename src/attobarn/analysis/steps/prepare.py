"""The steps that come before any data is read: building images, and getting an example's files."""

from attobarn.analysis.operations.examples import load_example, stage_example
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.progress.events import Count
from attobarn.sandbox import Sandbox
from attobarn.sandbox.build import STAGES
from attobarn.sandbox.images import build_image, image_path


def build(analysis: Analysis, name: str) -> None:
    def begin(stage: str) -> None:
        count = Count(done=STAGES.index(stage), total=len(STAGES), unit="stages")
        report(analysis, "images", stage, "count", count)

    report(analysis, "images", f"building the {name} image, once for all analyses")
    build_image(name, analysis.config.packages if name == "analysis" else (), begin)


def stage(analysis: Analysis) -> None:
    config = analysis.config
    assert config.example
    prepare = load_example(config.example).prepare
    report(analysis, "data", f"getting the files of the example {config.example}")
    stage_example(
        config.example,
        analysis.root / "resources",
        data_dir=analysis.path(config.data_dir) if config.data_dir else None,
        sandbox=Sandbox(image_path(prepare.image), engine=config.sandbox) if prepare else None,
    )
