import os
import re
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests

from ngg_stream.demo.processes import Child
from ngg_stream.settings.service import ServiceSettings
from tests import synthetic
from tests.stream.outside import eventually

TOKEN = "a-token-for-these-tests"


@dataclass
class Api:
    child: Child
    url: str
    repository: Path
    settings: ServiceSettings
    token = TOKEN

    def call(self, path, json=None, *, token=TOKEN, headers=None, **options):
        method = "GET" if json is None and "data" not in options else "POST"
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        url = self.url + path
        return requests.request(method, url, json=json, headers=headers, timeout=120, **options)


@pytest.fixture(scope="module")
def api(kafka, redis_url, tmp_path_factory):
    """`run all`, which has learned synthetic.LABELS through the API."""
    folder = tmp_path_factory.mktemp("api")
    repository = folder / "repository"
    repository.mkdir()
    own = {
        "KAFKA_BROKERS": kafka,
        "REDIS_URL": redis_url,
        "NAME": f"test-{uuid.uuid4().hex[:10]}",
        "PARTITIONS": "1",
        "METRICS_PORT": "0",
        "API_PORT": "0",
        "API_TOKEN": TOKEN,
        "REPOSITORY": str(repository),
        "PERMITS": "4",
    }
    env = os.environ | {f"NGG_{key}": value for key, value in own.items()}
    child = Child("all", [sys.executable, "-m", "ngg_stream", "run", "all"], folder / "log", env)
    try:
        child.wait_for("the API is at", 300)
        url = re.search(r"the API is at (http://[\d.:]+)", child.output())[1]
        settings = ServiceSettings(kafka_brokers=kafka, redis_url=redis_url, name=own["NAME"])
        api = Api(child, url, repository, settings)
        early = api.call("/v1/label", {"text": "no model yet"})
        assert (early.status_code, early.headers["Retry-After"]) == (503, "1")
        batch = b"[%s]" % b",".join(synthetic.messages(synthetic.feedback(90)))
        assert api.call("/v1/feedback", data=batch).json() == {"accepted": 90}
        eventually(lambda: api.call("/v1/label", {"text": "a"}).ok, 300)
        eventually(lambda: api.call("/v1/status").json()["serving"] == list(synthetic.LABELS))
        yield api
        assert "traceback" not in child.output().lower()
        assert TOKEN not in child.output()
    finally:
        child.kill()
