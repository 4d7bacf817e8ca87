import pytest

from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import build_image


@pytest.fixture(scope="session")
def image(containers):
    return build_image("tools")


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / 'a b,c:d "e"'
    folder.mkdir()
    return folder


@pytest.fixture(params=["apptainer", "none"])
def sandbox(request, image, work):
    return Sandbox(image, [Mount(work, "/job/work", writable=True)], engine=request.param)


@pytest.fixture
def closed(image, work):
    return Sandbox(image, [Mount(work, "/job/work", writable=True)])
