"""Reports each of pytest's tests, and runs only those that are asked for."""

from __future__ import annotations

import os
from typing import Any

import provefab_report
import pytest  # type: ignore[import-not-found]

_others = os.environ.pop("PYTEST_PLUGINS", "").replace(__name__, "").strip(",")
if _others:
    os.environ["PYTEST_PLUGINS"] = _others


def pytest_configure(config: Any) -> None:
    if not provefab_report.is_free():
        return
    reporter = Reporter(config)
    config.pluginmanager.register(reporter)
    config.option.continue_on_collection_errors = True
    config.option.maxfail = int(provefab_report.BAIL)
    if reporter.report.wanted is not None:
        config.option.dist, config.option.numprocesses = "no", 0
        files = sorted({test[0] for test in reporter.report.wanted})
        config.args = [file for file in files if os.path.isfile(file)] or config.args


pytest.hookimpl(tryfirst=True)(pytest_configure)


class Reporter:
    def __init__(self, config: Any) -> None:
        self.report = provefab_report.Report("pytest")
        self.root = str(config.rootpath)

    def place(self, nodeid: str) -> dict[str, Any]:
        head, bracket, case = nodeid.partition("::")[2].partition("[")
        name = head.split("::")
        name[-1] += bracket + case
        return {"file": os.path.join(self.root, nodeid.partition("::")[0]), "name": name}

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if (wanted := self.report.wanted) is not None:
            places = ((item, self.place(item.nodeid)) for item in items)
            items[:] = [item for item, at in places if (at["file"], *at["name"]) in wanted]

    pytest.hookimpl(trylast=True)(pytest_collection_modifyitems)

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self.report.emit("listed", **self.place(item.nodeid))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.report.emit("broken", report.longreprtext, file=self.place(report.nodeid)["file"])

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.report.emit("failed", report.longreprtext, **self.place(report.nodeid))
        elif report.skipped or hasattr(report, "wasxfail"):
            self.report.emit("skipped", **self.place(report.nodeid))
        elif report.passed and report.when == "call":
            self.report.emit("passed", **self.place(report.nodeid))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        stopped = {2: "pytest was interrupted", 3: "pytest had an internal error"}
        self.report.end(stopped.get(exitstatus, ""))
