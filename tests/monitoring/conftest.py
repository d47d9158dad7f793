import shutil

import pytest

from ngg_stream.errors import UsageError
from tests.conftest import skipping_if_missing


@pytest.fixture(scope="session")
def prometheus_installed():
    with skipping_if_missing():
        if not (shutil.which("prometheus") and shutil.which("promtool")):
            raise UsageError("no prometheus and promtool on PATH: install Prometheus")
