"""The demo's API, and the link that opens its console."""

import secrets
import time
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection

from ngg_stream.demo.processes import LOOPBACK, free_port
from ngg_stream.demo.system import System
from ngg_stream.errors import FatalError

_PATIENCE_SECONDS = 120


def start_console(system: System) -> str:
    """Run the API until the system stops, and return the link once it can label a post.

    The token is in the link's fragment, which a browser sends to no server.
    """
    port, token = free_port(), secrets.token_urlsafe(24)
    system.start("api", NGG_API_PORT=str(port), NGG_API_TOKEN=token)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _labels_posts(port):
        system.check()
        if time.monotonic() > deadline:
            raise FatalError(f"the API was not ready after {_PATIENCE_SECONDS} s")
        time.sleep(0.1)
    return f"http://{LOOPBACK}:{port}/#token={token}"


def _labels_posts(port: int) -> bool:
    with closing(HTTPConnection(LOOPBACK, port, timeout=5)) as api:
        try:
            api.request("POST", "/v1/label", '{"text": "a"}', {"Content-Type": "application/json"})
            return api.getresponse().status == HTTPStatus.OK
        except OSError:
            return False
