"""Logging for the service's processes: one JSON object a line, on standard error."""

import json
import logging
import os
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_LEVELS = ("debug", "info", "warning", "error")
# The messages of these quote the data that they failed on, which may name a device.
_QUOTING = {"KeyError", "ValidationError", "IntegrityError", "DataError", "SigchartError"}


class JsonFormatter(logging.Formatter):
    """Adds the request's id, and whatever was logged with `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "pid": record.process,
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "exception": _described(record.exc_info[1]) if record.exc_info else None,
        }
        return json.dumps({name: each for name, each in line.items() if each is not None})


def configure_logging() -> None:
    """Log sigchart from `SIGCHART_LOG_LEVEL` up, and libraries' warnings."""
    level = os.environ.get("SIGCHART_LOG_LEVEL", "").lower() or "info"
    if level not in _LEVELS:
        raise SystemExit(f"SIGCHART_LOG_LEVEL: must be one of {', '.join(_LEVELS)}")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("sigchart").setLevel(level.upper())


def _described(error: BaseException | None) -> str:
    """The tracebacks of an error's causes and of itself."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    lines = []
    for each in reversed(chain):
        quoting = any(kind.__name__ in _QUOTING for kind in type(each).__mro__)
        lines += traceback.format_tb(each.__traceback__)
        lines.append(type(each).__name__ + ("\n" if quoting else f": {each}\n"))
    return "".join(lines)
