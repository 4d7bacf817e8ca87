from contextlib import ExitStack

import pytest
from support.globus_server import Globus
from support.iri_server import Iri


@pytest.fixture
def serve(monkeypatch):
    """Start a stand-in, and lead this process to it."""

    def start(service):
        stack.enter_context(service)
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        return service

    for name in ("GLOBUS_COMPUTE_CLIENT_ID", "GLOBUS_COMPUTE_CLIENT_SECRET"):
        monkeypatch.delenv(name, raising=False)
    with ExitStack() as stack:
        yield start


@pytest.fixture
def globus(serve, tmp_path, monkeypatch):
    sleep = "globus_sdk.transport.requests.RequestsTransport._retry_sleep"
    monkeypatch.setattr(sleep, lambda *arguments: None)
    server = serve(Globus(tmp_path))
    server.sign_in()
    return server


@pytest.fixture(params=[1, 2])
def iri(serve, request):
    return serve(Iri(request.param))
