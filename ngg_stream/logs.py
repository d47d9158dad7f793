"""Logs go to standard error: plain lines on a terminal, JSON Lines elsewhere."""

import json
import logging
import sys
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from ngg_stream.printable import printable


def configure_logging(level: str) -> None:
    """Send this package's logs to standard error, in place of any earlier set-up."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_TerminalFormatter() if sys.stderr.isatty() else _JsonFormatter())
    logger = logging.getLogger("ngg_stream")
    logger.handlers = [handler]
    logger.setLevel(level.upper())
    logger.propagate = False


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):  # one may be a part of another
        text = text.replace(secret, "***")
    return text


class Throttle:
    """Says when a recurring message is due, so that an outage does not flood the log."""

    def __init__(self, seconds: float = 30.0) -> None:
        self._seconds = seconds
        self._next: dict[str, float] = {}

    def due(self, subject: str = "") -> bool:
        now = time.monotonic()
        if now < self._next.get(subject, now):
            return False
        self._next = {other: at for other, at in self._next.items() if at > now}
        self._next[subject] = now + self._seconds
        return True


class _TerminalFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Labels come from users, and must not be able to steer the terminal.
        message = printable(record.message)
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():7} {message}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)
