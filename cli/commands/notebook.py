"""`lang notebook install`, `model` and `kernel`."""

import os
import shlex
from functools import partial
from typing import Annotated

import msgspec
import trio
import typer

from langdebug.cli.answers import JsonOption, print_answer, refuse
from langdebug.cli.interruption import until_signal
from langdebug.debugger.system.interpreter import find_interpreter, project_environment
from langdebug.protocol.errors import ProtocolError

RecordOption = Annotated[bool, typer.Option("--no-record", help="Run cells at full speed, without `%why`.")]


def register(app: typer.Typer) -> None:
    summary = "Register a Jupyter kernel that agents and editors can join, and choose its model."
    notebook = typer.Typer(help=summary, no_args_is_help=True)
    notebook.command()(install)
    notebook.command()(model)
    notebook.command(hidden=True)(kernel)
    app.add_typer(notebook, name="notebook")


def install(
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="Always this interpreter. By default, each notebook's project's.")
    ] = None,
    no_record: RecordOption = False,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="The kernel's name in Jupyter.")] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Register it in this environment, and not for the user.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Register the kernel with Jupyter."""
    from langdebug.notebook.installing import install_kernel

    name = name or "langdebug" + "-no-record" * no_record
    try:
        found = find_interpreter(python, os.getcwd(), os.environ)
        options = ["--python" if python else "--otherwise", found, *["--no-record"] * no_record]
        folder = install_kernel(name, f"Python ({name})", options, prefix)
    except ProtocolError as error:
        refuse(error, json)
    where = f"It runs in {found}." if python else f"It runs in a notebook's own environment, or else in {found}."
    text = (
        f"Choose the kernel `Python ({name})` in Jupyter. {where} That needs ipykernel.\nIt is registered in {folder}."
    )
    print_answer({"name": name, "folder": folder, "python": found}, text, json)


def model(
    name: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="The model's name at the endpoint.")] = None,
    openai: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint, such as http://localhost:8080/v1.")
    ] = None,
    anthropic: Annotated[
        str | None, typer.Option(metavar="URL", help="An Anthropic endpoint, such as https://api.anthropic.com.")
    ] = None,
    command: Annotated[
        str | None, typer.Option(metavar="LINE", help="A command that reads the prompt and prints the answer.")
    ] = None,
    key_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable with the key, if not that API's usual one.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0.01, max=86400, metavar="S", help="How long to wait.")] = 120.0,
    off: Annotated[bool, typer.Option("--off", help="Forget the model, so that `%%ai` sends nothing.")] = False,
    json: JsonOption = False,
) -> None:
    """Choose the model that `%%ai` asks, or show the choice."""
    from langdebug.notebook.models import KEY_VARIABLES, Model, choose_model, chosen_model

    if sum(map(bool, (openai, anthropic, command, off))) > 1:
        raise typer.BadParameter("give only one of --openai, --anthropic, --command and --off")
    if bool(openai or anthropic) != bool(name):
        raise typer.BadParameter("an endpoint and a MODEL go together")
    try:
        if command:
            choose_model(Model("command", command=shlex.split(command), timeout=timeout))
        elif name:
            variable = key_variable or KEY_VARIABLES["openai" if openai else "anthropic"]
            choose_model(
                Model("openai" if openai else "anthropic", openai or anthropic or "", name, variable, [], timeout)
            )
        elif off:
            choose_model(None)
        chosen = None if off else chosen_model()
    except ValueError as error:
        raise typer.BadParameter(str(error).lower(), param_hint="--command") from None
    except ProtocolError as error:
        refuse(error, json)
    what = chosen and (f"`{shlex.join(chosen.command)}`" if chosen.command else f"{chosen.name} at {chosen.url}")
    print_answer({"model": msgspec.to_builtins(chosen)}, f"`%%ai` asks {what or 'no model'}.", json)


def kernel(
    connection_file: str, python: str | None = None, otherwise: str | None = None, no_record: RecordOption = False
) -> None:
    """What Jupyter runs."""
    from langdebug.debugger.daemon.connect import open_shared_link
    from langdebug.notebook.launcher import serve_kernel

    try:
        # The environment that is active here is Jupyter's own, which need not be the project's.
        chosen = find_interpreter(python or project_environment(os.getcwd(), os.environ) or otherwise, ".", os.environ)
        work = partial(serve_kernel, open_shared_link, connection_file, chosen, not no_record)
        raise typer.Exit(trio.run(until_signal, work, False))
    except ProtocolError as error:
        refuse(error, json=False)
