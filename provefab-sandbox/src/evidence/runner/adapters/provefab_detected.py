"""Runs a project's tests with pytest where that is installed, and else with unittest."""

from __future__ import annotations

import importlib.util
import os
import runpy
import sys

if importlib.util.find_spec("pytest"):
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)
else:
    plain = (name for name in ("tests", "test") if not os.path.exists(f"{name}/__init__.py"))
    sys.argv += ["discover", "-s", next(filter(os.path.isdir, plain), ".")]
    runpy.run_module("unittest", run_name="__main__", alter_sys=True)
