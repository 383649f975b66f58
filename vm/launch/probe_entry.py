"""How an interpreter is made to load the probe. It imports little, because a head start needs it first."""

import os
from collections.abc import Mapping

from langdebug.protocol.rules.command_lines import path_with_probe

PROBE_FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "probe")
# With this folder on PYTHONPATH, Python starts the probe, which takes its settings from the variable.
SITE_FOLDER = os.path.join(PROBE_FOLDER, "boot", "site")
PROBE_VARIABLE = "LANG_VM_PROBE"
# Every folder whose code runs inside the program on our behalf.
OWN_FOLDERS = (PROBE_FOLDER, os.path.join(os.path.dirname(os.path.dirname(PROBE_FOLDER)), "protocol", "rules"))


def with_probe(env: Mapping[str, str], settings: str) -> dict[str, str]:
    """The probe takes the additions out again. `settings` is JSON, or the path of a pipe that will bring it."""
    return {**env, "PYTHONPATH": path_with_probe(SITE_FOLDER, env), PROBE_VARIABLE: settings}
