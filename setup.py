"""Builds the probe's C modules. All else is in pyproject.toml.

Each folder of vm/probe/native but `shared` is one module: `recorder` becomes `_recorder`, with `shared` linked in.
"""

import sysconfig
from glob import glob
from pathlib import Path

from setuptools import Extension, setup

NATIVE = "vm/probe/native"


def extension(folder: str) -> Extension:
    """A stable-ABI module, because the tool's interpreter builds it and the program's loads it.

    It is optional: without a compiler the installation goes on, and the probe does the same work in Python.
    """
    # The shared code needs Python 3.11, and the sieve is for 3.9 too.
    shared = [] if folder == "sieve" else glob(f"{NATIVE}/shared/*.c")
    return Extension(
        f"langdebug.vm.probe.native._{folder}",
        sources=sorted(glob(f"{NATIVE}/{folder}/*.c") + shared),
        depends=sorted(glob(f"{NATIVE}/{folder}/*.h") + glob(f"{NATIVE}/shared/*.h")),
        include_dirs=[f"{NATIVE}/shared"],
        extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden", "-fno-plt", "-fno-strict-aliasing"],
        py_limited_api=True,
        optional=True,
    )


folders = sorted({path.parent.name for path in Path(NATIVE).glob("*/*.c")} - {"shared"})

# A free-threaded interpreter has no stable ABI.
if folders and not sysconfig.get_config_var("Py_GIL_DISABLED"):
    setup(
        ext_modules=[extension(folder) for folder in folders],
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
        exclude_package_data={"": ["*.c", "*.h"]},
    )
else:
    setup()
