"""Starts the probe with two recordings of one run, so that both recorders see the same addresses."""

import os
import sys


def start():
    path = os.environ.pop("LANG_TEST_LOADER")
    del os.environ["PYTHONPATH"]
    loader = {"__name__": "_langdebug_loader", "__file__": path}
    exec(sys.modules["_frozen_importlib_external"].SourceFileLoader("loader", path).get_code("loader"), loader)
    name = loader["_PACKAGE"]
    package = loader["_modules"][name] = type(sys)(name)
    package.__path__ = [os.path.dirname(os.path.dirname(path))]
    rules = os.path.join(package.__path__[0], "..", "..", "protocol", "rules")
    for mounted in ("langdebug", "langdebug.protocol", "langdebug.protocol.rules"):
        loader["_modules"][mounted] = type(sys)(mounted)
        loader["_modules"][mounted].__path__ = [os.path.normpath(rules)]
    startup, plugin = loader["_load"](f"{name}.boot.startup"), loader["_load"](f"{name}.plugins.recording.plugin")
    # Under the probe's own file name, or the first recorder would record the start of the second.
    install = compile("lambda probe, name, options: plugin.install(probe.host, options)", "<langdebug>", "eval")
    startup.Probe.install_plugin = eval(install, {"plugin": plugin})
    startup.launch(os.environ.pop("LANG_VM_PROBE"))


start()
