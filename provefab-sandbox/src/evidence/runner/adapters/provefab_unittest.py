"""Reports each test that unittest's text runner runs. Django's runner is built on that one."""

from __future__ import annotations

import os
import sys
import traceback
import unittest.runner
import unittest.suite
from collections.abc import Callable, Iterator
from typing import Any

import provefab_report

EVENTS = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def attach() -> None:
    plain: Any = unittest.runner.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        if not provefab_report.is_free():
            return plain(runner, suite)
        reporter = Reporter(suite)
        make_result = runner._makeResult
        runner._makeResult = lambda: reporter.watch(make_result())
        runner.failfast = provefab_report.BAIL
        result = plain(runner, suite)
        reporter.report.end()
        return result

    setattr(unittest.runner.TextTestRunner, "run", run)  # noqa: B010


def cases(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.suite.BaseTestSuite):
        for member in suite:
            yield from cases(member)
    else:
        yield suite


def place(test: Any) -> dict[str, Any]:
    doctest = getattr(getattr(test, "_dt_test", None), "filename", None)
    file = doctest or getattr(sys.modules.get(type(test).__module__), "__file__", None)
    return {"file": os.path.abspath(file or ""), "name": test.id().split(".")}


def is_load_error(test: Any) -> bool:
    return type(test).__name__ == "_FailedTest"


class Reporter:
    def __init__(self, suite: Any) -> None:
        self.report = provefab_report.Report("unittest")
        if self.report.wanted is not None:
            self.narrow(suite, self.report.wanted)
        self.places = {test.id(): place(test) for test in cases(suite) if not is_load_error(test)}
        for listed in self.places.values():
            self.report.emit("listed", **listed)

    def narrow(self, suite: Any, wanted: set[tuple[str, ...]]) -> bool:
        if hasattr(suite, "_tests"):
            suite._tests = [member for member in suite._tests if self.narrow(member, wanted)]
        elif isinstance(suite, unittest.TestCase) and not is_load_error(suite):
            return (place(suite)["file"], *place(suite)["name"]) in wanted
        return True

    def watch(self, result: Any) -> Any:
        for method, event in EVENTS.items():
            setattr(result, method, self.telling(getattr(result, method), event))
        add_sub_test = result.addSubTest

        def sub_test(test: Any, sub: Any, error: Any) -> None:
            if error:
                self.tell("failed", test, error)
            add_sub_test(test, sub, error)

        result.addSubTest = sub_test
        return result

    def telling(self, plain: Callable[..., None], event: str) -> Callable[..., None]:
        def method(test: Any, *details: Any, **named: Any) -> None:
            self.tell(event, getattr(test, "test_case", test), *details[:1])
            plain(test, *details, **named)

        return method

    def tell(self, event: str, test: Any, error: Any = None) -> None:
        text = ""
        if event == "failed" and error:
            lines = traceback.format_exception(*error)
            text = "".join(line for line in lines if f"{os.sep}unittest{os.sep}case.py" not in line)
        if is_load_error(test):
            self.report.emit("broken", text, file=file_of(test._testMethodName))
        elif type(test).__name__ == "_ErrorHolder":
            # Set-up of a class or module failed, and is named as in `setUpClass (module.Class)`.
            owner = test.id().partition("(")[2].rstrip(")") + "."
            for name, listed in self.places.items():
                if name.startswith(owner):
                    self.report.emit(event, text, **listed)
        else:
            self.report.emit(event, text, **(self.places.get(test.id()) or place(test)))


def file_of(module: str) -> str:
    paths = [os.path.abspath(os.path.join(folder, *module.split("."))) for folder in sys.path]
    found = (path + end for path in paths for end in (".py", "") if os.path.exists(path + end))
    return next(found, "")
