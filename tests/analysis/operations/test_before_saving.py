"""Images and packages. `office.do` holds each refusal to leaving the folder byte for byte."""

import gzip

from attobarn.analysis.operations import readiness
from attobarn.errors import AttobarnError
from attobarn.files import write_atomic


def test_a_package_that_cannot_be_installed_is_not_saved(office, monkeypatch):
    asked = []

    def build_image(_, packages):
        asked.append(packages)
        if packages != ["lightgbm"]:
            raise AttobarnError("No candidates were found.")

    monkeypatch.setattr(readiness, "build_image", build_image)
    start = office.start("--model", f"replay:{office.folder}/A", "--until", "1")
    assert "No candidates" in office.do(*start, "--package", "lihgtgbm")
    assert not office.root.exists()
    office.must(*start)
    for command in (start, ["resume", "--until", "1"]):
        assert "No candidates" in office.do(*command, "--package", "lihgtgbm")
    for _ in range(2):
        office.must("resume", "--until", "1", "--package", "lightgbm")
    assert (office.analysis.config.packages, asked.count(["lightgbm"])) == (["lightgbm"], 1)


def test_an_image_that_is_a_folder_may_not_hold_the_observed_data(reading_office):
    office, image = reading_office, reading_office.folder / "rootfs"
    office.begin("--until", "1")
    for folder in (office.folder, office.folder / "data", office.root / "views"):
        assert "The image folder" in office.do("resume", "--image", folder)
    copy = image / "home/me/old.csv.gz"
    write_atomic(copy, gzip.compress((office.folder / "data/a.csv").read_bytes()))
    (image / "usr").mkdir(exist_ok=True)
    assert "old.csv.gz" in office.do("resume", "--image", image)
    copy.write_bytes(gzip.compress(b"m\n1.5\n"))
    office.must("resume", "--image", image, "--until", "2")
