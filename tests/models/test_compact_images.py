import io
import random

import pytest
from PIL import Image, ImageChops, ImageDraw

from attobarn.agent.journal import open_journal
from attobarn.models import images


def encoded(image, kind="PNG"):
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def decoded(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def plot():
    """Smoothed lines and text in a frame, and one short hairline in a colour of its own."""
    rng, image = random.Random(1), Image.new("RGBA", (1200, 900), "white")
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, 1199, 899), outline="black", width=6)
    for colour in ("black", "#5790fc", "#f89c20"):
        pen.line([(x, rng.randrange(200, 800)) for x in range(20, 1200, 60)], colour, 5)
    pen.text((40, 40), "Events / 3 GeV", "black", font_size=60)
    image = image.reduce(3)
    ImageDraw.Draw(image).line((300, 20, 305, 20), "#00c000")
    return image


def test_a_plot_shrinks_and_keeps_its_resolution_and_its_rarest_colour():
    data = encoded(plot())
    small = images.compact(data)
    assert len(small) < len(data) / 2
    error = ImageChops.difference(decoded(small), decoded(data))
    assert error.size == (400, 300)
    assert max(most for _, most in error.getextrema()) <= 32


def test_a_colour_map_keeps_its_shades():
    ramp = Image.linear_gradient("L")
    data = encoded(Image.merge("RGB", [ramp, ramp.rotate(180), Image.new("L", ramp.size)]))
    assert len(decoded(images.compact(data)).getcolors()) >= 64


def test_blank_margins_and_pixels_that_no_vendor_reads_are_not_sent():
    page = Image.new("RGB", (700, 1000), "white")
    page.paste(plot(), (100, 100))
    assert images.check_image(images.compact(encoded(page))) == (412, 312)
    width, height = images.check_image(images.compact(encoded(Image.new("L", (1600, 1600)))))
    assert width == height == 1095


@pytest.mark.parametrize(
    "data",
    [
        encoded(plot().convert("RGB"), "JPEG"),
        encoded(Image.linear_gradient("L").convert("I;16").point(lambda level: level * 256)),
    ],
    ids=["jpeg", "16 bits"],
)
def test_what_a_palette_would_spoil_is_left_alone(data):
    assert images.compact(data) == data


def test_a_journal_stores_the_small_image_and_keeps_one_that_it_has_sent(tmp_path):
    data = encoded(plot())
    with open_journal(tmp_path / "run.jsonl") as log:
        (name,) = log.store_images([data])
        assert (name, log.image(name)) == (images.name_of(data), images.compact(data))
        (tmp_path / "run.images" / name).write_bytes(data)  # as 0cf29cd stored it
        assert log.store_images([data]) == [name]
        assert log.image(name) == data
