import socket
import subprocess
import sys

import pytest

from ngg_stream.demo.processes import LOOPBACK, Child
from ngg_stream.errors import FatalError

PARENT = """
import sys, time
from pathlib import Path
from ngg_stream.demo.processes import Child
hold = f"import socket; socket.create_connection(('127.0.0.1', {sys.argv[1]})).recv(1)"
child = Child("holder", [sys.executable, "-c", hold], Path(sys.argv[2]))
time.sleep(60)
"""


def python(code, tmp_path):
    return Child("the program", [sys.executable, "-u", "-c", code], tmp_path / "log")


def test_a_child_ends_when_its_parent_is_killed(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as server:
        server.settimeout(20)
        port = str(server.getsockname()[1])
        with subprocess.Popen([sys.executable, "-c", PARENT, port, tmp_path / "log"]) as parent:
            held, _ = server.accept()
            parent.kill()
        with held:
            held.settimeout(20)
            assert held.recv(1) == b""


def test_an_early_end_is_reported_with_the_last_line(tmp_path):
    child = python("print('starting'); raise SystemExit('port in use')", tmp_path)

    with pytest.raises(FatalError, match=r"^the program ended with status 1: port in use$"):
        child.wait_for("ready", timeout=20)


def test_a_child_that_ignores_sigterm_is_killed(tmp_path):
    code = "import signal, time; signal.signal(15, signal.SIG_IGN); print('ready'); time.sleep(60)"
    child = python(code, tmp_path)
    child.wait_for("ready", timeout=20)

    child.stop(timeout=0.1)

    with pytest.raises(FatalError, match="status -9"):
        child.check()
