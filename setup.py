"""Builds the C recorder. All else is in pyproject.toml."""

import sysconfig
from glob import glob

from setuptools import Extension, setup

SOURCES = "vm/probe/plugins/recording/native"

# One stable-ABI module, because the tool's interpreter builds it and the program's loads it.
# Without a compiler the installation goes on, and the recorder in Python is used.
recorder = Extension(
    "langdebug.vm.probe.plugins.recording._native",
    sources=sorted(glob(f"{SOURCES}/*.c")),
    depends=sorted(glob(f"{SOURCES}/*.h")),
    extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden", "-fno-plt", "-fno-strict-aliasing"],
    py_limited_api=True,
    optional=True,
)

# A free-threaded interpreter has no stable ABI.
if recorder.sources and not sysconfig.get_config_var("Py_GIL_DISABLED"):
    setup(
        ext_modules=[recorder],
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
        exclude_package_data={"": ["*.c", "*.h"]},
    )
else:
    setup()
