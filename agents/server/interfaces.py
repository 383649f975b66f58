"""The `ui` tool: the protocol's command of that name, with its pictures as images."""

from contextlib import suppress
from pathlib import Path

from langdebug.agents.server import arguments
from langdebug.agents.server.host import Answer, Host
from langdebug.agents.server.sessions import session
from langdebug.protocol.wire import Json


async def ui(host: Host, given: arguments.Ui) -> Answer:
    commands: list[str | Json] = [
        f"ui {each.strip().removeprefix('ui ')}" if isinstance(each, str) else {"cmd": "ui", **each}
        for each in arguments.as_list(given.commands)
    ]
    if given.program is not None:
        launch = {"cmd": "launch", "program": given.program, "display": given.display, "python": given.python}
        commands = [launch | {"wait": False, "stop_on_entry": False}, "ui wait timeout=30", *commands]
    answer = await session(host, arguments.Session(commands=commands, session=given.session))
    images = []
    for reply in answer.document["replies"]:
        with suppress(KeyError, OSError):
            images.append(Path(reply["screenshot"]["file"]).read_bytes())
    return answer._replace(images=tuple(images))
