import pytest

from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import apptainer_problem, build_image


@pytest.fixture(scope="session")
def image():
    return build_image("tools")


@pytest.fixture(scope="session")
def needs_apptainer():
    if problem := apptainer_problem():
        pytest.skip(problem)


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / 'a b,c:d "e"'
    folder.mkdir()
    return folder


@pytest.fixture(params=["apptainer", "none"])
def sandbox(request, image, work):
    if request.param == "apptainer":
        request.getfixturevalue("needs_apptainer")
    return Sandbox(image, [Mount(work, "/job/work", writable=True)], engine=request.param)


@pytest.fixture
def closed(needs_apptainer, image, work):
    return Sandbox(image, [Mount(work, "/job/work", writable=True)])
