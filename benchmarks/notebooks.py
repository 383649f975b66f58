"""Cells on our kernel beside plain ipykernel, from the request to the kernel's `idle`."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.harness import Options, Row, duration, environment, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from notebook_support import Kernel, installed_kernel

_RATIO = 1.05
_CELLS = {
    "A loop": "total = 0\nfor number in range(SIZE):\n    total += number % 7",
    "Calls": "def half(x):\n    return x / 2\n\ntotal = sum(half(number) for number in range(SIZE))",
    "Library code": "import fractions\ntotal = sum(fractions.Fraction(n, 8) for n in range(SIZE // 10))",
    "An empty cell": "pass",
}


def run(options: Options) -> Iterator[Row]:
    """The interpreter needs ipykernel."""
    with ExitStack() as stack:
        kernels = []
        for flags in (["--no-record"], []):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            env = stack.enter_context(installed_kernel(folder, options.python, *flags))
            kernels.append(stack.enter_context(Kernel(folder, env)))
        register = [options.python, "-m", "ipykernel", "install", "--user", "--name", "plain"]
        subprocess.run(register, env=environment() | env, capture_output=True, check=True)
        kernels.append(stack.enter_context(Kernel(folder, env, "plain")))
        for what, cell in _CELLS.items():
            code = cell.replace("SIZE", "1000" if options.quick else "2_000_000")
            rounds = [[timed(partial(each.run, code)) for each in kernels] for _ in range(1 + 3 * options.repeats)]
            ours, recorded, plain = (statistics.median(times[1:]) for times in zip(*rounds, strict=True))
            figures = f"{ours / plain:.2f}× ({duration(ours)}); recorded, {recorded / plain:.1f}×"
            yield Row(what, figures, f"ipykernel: {duration(plain)}", f"{_RATIO}×", ours <= _RATIO * plain)
