"""The log: a JSON object a line on standard error, or plain lines where that is a terminal.

A record's message names the event, and its `extra` fields hold the facts. Neither holds keys, queries or document text.
"""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from clsi_server.errors import Unavailable

_NOT_FACTS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLines() if sys.stderr.isatty() else _JsonLines())
    # Libraries stay at `warning`: below it, some of them log what they are given.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("clsi_server").setLevel(level.upper())
    logging.captureWarnings(True)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "event": record.getMessage(),
            **_facts(record),
        }
        if trace := _trace(record):
            line["traceback"] = trace
        return json.dumps(line, default=str)


class _PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        facts = (f"{name}={json.dumps(value, default=str)}" for name, value in _facts(record).items())
        line = " ".join([self.formatTime(record, "%H:%M:%S"), f"{record.levelname:7}", record.getMessage(), *facts])
        return f"{line}\n{_trace(record)}".rstrip()


def _facts(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _NOT_FACTS and value is not None}


def _trace(record: logging.LogRecord) -> str:
    """Where and what. An exception's message may quote its input, so most are shown only at level `debug`."""
    error = record.exc_info[1] if record.exc_info else None
    if error is None:
        return ""
    if logging.getLogger("clsi_server").isEnabledFor(logging.DEBUG):
        return "".join(traceback.format_exception(error))
    message = f": {error}" if isinstance(error, OSError | Unavailable) else ""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__ + message
