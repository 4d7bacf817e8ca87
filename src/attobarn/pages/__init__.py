"""Self-contained HTML pages. They run no script, load nothing, and escape all text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from attobarn.errors import UsageError
from attobarn.models.images import data_url

__all__ = ["image_address", "render_page"]


def image_address(content: bytes) -> str | None:
    """A PNG or JPEG image as a `data:` address. None for anything else, since SVG can hold code."""
    try:
        return data_url(content)
    except UsageError:
        return None


def render_page(template: Path, **context: Any) -> bytes:
    """Fill a template that extends `base.html`, and may include the files beside it."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A model's text may hold half of a surrogate pair.
    return environment.get_template(template.name).render(context).encode(errors="replace")
