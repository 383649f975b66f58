"""The limits of a sandboxed run."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from langdebug.protocol.requests.base import MAX_SECONDS, Index, Positive, Text
from langdebug.protocol.wire import doc

_MOST_MB = 1 << 24


class SandboxOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    seconds: Annotated[float, Meta(gt=0, le=MAX_SECONDS), doc("The most running time. Pauses do not count.")] = 5.0
    steps: Annotated[Positive | None, doc("The most lines of the project's code to run. Counting is slow.")] = None
    memory_mb: Annotated[int, Meta(ge=64, le=_MOST_MB), doc("The most memory, in MiB.")] = 1024
    output_bytes: Annotated[Index, doc("The most bytes on standard output and error together.")] = 1 << 20
    file_mb: Annotated[int, Meta(ge=1, le=_MOST_MB), doc("The largest file to write, in MiB.")] = 256
    read: Annotated[list[Text], doc("More files and folders that may be read.")] = []
    write: Annotated[list[Text], doc("More files and folders that may be read and written.")] = []
    level: Annotated[Literal["kernel", "audit"] | None, doc("What enforces it; by default the best there is.")] = None
