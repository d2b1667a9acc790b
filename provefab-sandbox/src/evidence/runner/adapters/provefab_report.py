"""The file through which a Python runner reports, one JSON object a line."""

from __future__ import annotations

import atexit
import os
import sys

FOLDER = os.environ.get("PROVEFAB_RUN")
BAIL = "PROVEFAB_BAIL" in os.environ
PROCESS = os.getpid()
LONGEST_TEXT = 16_000


class Report:
    """One run of one runner. Tests may patch anything, so it holds on to what it needs."""

    count = 0
    running = False
    failed = False

    def __init__(self, runner: str) -> None:
        import json

        os.environ.pop("PROVEFAB_RUN", None)
        Report.count += 1
        Report.running = True
        path = f"{FOLDER}/{PROCESS}-{Report.count}.{runner}.report"
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.encode, self.write = json.JSONEncoder().encode, os.write
        self.wanted: set[tuple[str, ...]] | None = None
        if os.path.exists(f"{FOLDER}/{runner}.select"):
            with open(f"{FOLDER}/{runner}.select", encoding="utf-8") as selection:
                self.wanted = {(test["file"], *test["name"]) for test in json.load(selection)}

    def emit(self, event: str, text: str = "", **fields: object) -> None:
        Report.failed |= event in ("failed", "broken")
        line = self.encode({"event": event, "text": text[-LONGEST_TEXT:], **fields})
        self.write(self.file, line.encode() + b"\n")

    def end(self, problem: str = "") -> None:
        self.emit("end", problem)
        Report.running = False


def is_free() -> bool:
    """Whether a runner that starts now is the outermost one."""
    return FOLDER is not None and not Report.running and os.getpid() == PROCESS


@atexit.register
def let_the_command_go_on() -> None:
    """Failures have been reported one by one, and must not stop a chain of runners."""
    if Report.failed and is_free():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
