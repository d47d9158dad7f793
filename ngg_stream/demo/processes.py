"""Child processes that never outlive the process that started them."""

import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ngg_stream.errors import FatalError

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    """A loopback port on which nothing listens now."""
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class Child:
    """A running program whose output is appended to a log file.

    It has a process group of its own, so Ctrl-C reaches only the parent, which can then stop its
    children in order. The group's leader is a shell that kills the group when its standard input
    closes, which happens however the parent ends.
    """

    def __init__(
        self, title: str, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.title = title
        self._log = log
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read -r _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=env,
                process_group=self._guard.pid,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def output(self) -> str:
        """All that the program has written so far."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def check(self) -> None:
        """Raise FatalError, with the program's last line, if it has ended."""
        status = self._process.poll()
        if status is not None:
            last_line = self.output().strip().rpartition("\n")[2] or "it wrote nothing"
            raise FatalError(f"{self.title} ended with status {status}: {last_line}")

    def wait_for(self, words: str, timeout: float) -> None:
        """Block until the program writes `words`; if it never does, kill it and raise.

        An open port would prove less: it could be another server's.
        """
        deadline = time.monotonic() + timeout
        try:
            while words not in self.output():
                self.check()
                if time.monotonic() > deadline:
                    raise FatalError(f"{self.title} was not ready after {timeout:.0f} s")
                time.sleep(0.05)
        except BaseException:
            self.kill()
            raise

    def stop(self, timeout: float = 10) -> int:
        """Send SIGTERM, and SIGKILL after `timeout` seconds. Returns the exit status."""
        self._process.send_signal(signal.SIGTERM)
        try:
            return self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            return -signal.SIGKILL
        finally:
            self.kill()

    def kill(self) -> None:
        """End the program and its own children at once. Harmless if they have ended."""
        if self._guard.returncode is None:
            self._guard.communicate()
        self._process.wait()
