"""A pytest plugin that seeds the global random generators, so that a test goes the same way alone as in its suite."""

from __future__ import annotations

import sys


class Seeding:
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def pytest_collectstart(self) -> None:
        """A test file may draw its data as it is imported."""
        self._sow()

    def pytest_runtest_logstart(self) -> None:
        self._sow()

    def _sow(self) -> None:
        generators = [sys.modules["builtins"].__import__("random")]
        # NumPy loads this part of itself only when it is first asked for, as here.
        if "numpy" in sys.modules and hasattr(sys.modules["numpy"], "random"):
            generators.append(sys.modules["numpy"].random)
        for generator in generators:
            generator.seed(self._seed)
