"""The record of one run: its log and its provenance."""

import logging
import platform
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from qhat.model.version import __version__

_logger = logging.getLogger("qhat")


class Journal:
    """Collects what a command has to say, and passes it on to the `qhat` logger."""

    def __init__(self, command: str, **settings: Any) -> None:
        self._command, self._settings = command, settings
        self._started, self._clock = datetime.now(UTC), time.perf_counter()
        self._lines = [
            f"qhat {__version__} {command}, {self._started:%Y-%m-%d %H:%M:%S} UTC",
            "Settings: " + ", ".join(f"{name}={value}" for name, value in settings.items()),
        ]

    def note(self, message: str) -> None:
        self._lines.append(message)
        _logger.info(message)

    def warn(self, message: str) -> None:
        self._lines.append(f"Warning: {message}")
        _logger.warning(self._lines[-1])

    def provenance(self, inputs: Iterable[Path]) -> dict[str, Any]:
        """What is stored with the result, as JSON. Paths stay as the user gave them."""
        return {
            "version": __version__,
            "command": self._command,
            "settings": self._settings,
            "inputs": [{"path": str(path), "bytes": path.stat().st_size} for path in inputs],
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - self._clock, 3),
            "platform": f"{platform.system()} {platform.machine()}",
            "python": platform.python_version(),
            "log": list(self._lines),
        }
