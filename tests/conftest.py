import os
import tarfile
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from model_server import ModelServer
from support import Workspace

from pairbench.runner import endpoint

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("PAIRBENCH_SHARED", Path(__file__).parents[2] / "shared" / "data"))


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs the data file {name}; set PAIRBENCH_SHARED to its folder")
    return SHARED / name


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """The real recorded runs, unpacked once for all test processes."""
    archive = shared_file("recordings.tar.xz")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "recordings"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
    return folder


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path)


@pytest.fixture
def serve(monkeypatch):
    """Starts scripted model servers, and makes the backoff between retries short."""
    monkeypatch.setattr(endpoint, "FIRST_BACKOFF", 0.01)
    servers = []
    yield lambda *brain: servers.append(ModelServer(*brain)) or servers[-1]
    for server in servers:
        server.die()
