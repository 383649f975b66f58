"""The model that `%%ai` asks. The user chooses it, in a file of their own, so that no project can choose for them."""

import os
import subprocess
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from langdebug.protocol.errors import ProtocolError

KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_ANTHROPIC_VERSION = "2023-06-01"
_MOST_TOKENS = 4096
_MOST_BYTES = 1 << 20
_LONGEST_COMPLAINT = 400
_CUT_SHORT = "\n\n(The model's answer was cut off at its limit.)"
_CHOOSE = "`lang notebook model --help` says how to choose one. `%%ai --show` prints what would be sent."


class Model(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The key itself is never stored, only the name of the variable that holds it."""

    kind: Literal["openai", "anthropic", "command"]
    url: str = ""
    name: str = ""
    key_variable: str = ""
    command: list[str] = []
    timeout: Annotated[float, msgspec.Meta(gt=0)] = 120.0


class _Block(msgspec.Struct):
    type: str
    text: str = ""


class _AnthropicAnswer(msgspec.Struct):
    content: list[_Block]
    stop_reason: str | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _OpenAiAnswer(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]


class _Complaint(msgspec.Struct):
    message: str


class _Refusal(msgspec.Struct):
    error: _Complaint | str


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to another address."""

    def redirect_request(self, *arguments: object, **named: object) -> None:
        return None


def settings_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "langdebug", "model.json")


def chosen_model() -> Model:
    try:
        return msgspec.json.decode(settings_path().read_bytes(), type=Model)
    except FileNotFoundError:
        raise ProtocolError("no_model", "No model has been chosen, so nothing was sent.", _CHOOSE) from None
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise ProtocolError("no_model", f"{settings_path()} cannot be used: {error}.", _CHOOSE) from None


def choose_model(model: Model | None) -> None:
    if model is not None and model.kind != "command" and urlsplit(model.url).scheme not in ("http", "https"):
        raise ProtocolError("bad_request", f"`{model.url[:80]}` is not an address.", "It begins with http or https.")
    try:
        if model is None:
            settings_path().unlink(missing_ok=True)
        else:
            settings_path().parent.mkdir(parents=True, exist_ok=True)
            settings_path().write_bytes(msgspec.json.format(msgspec.json.encode(model)) + b"\n")
    except OSError as error:
        message = f"{settings_path()} cannot be written: {error.strerror}."
        raise ProtocolError("permission_denied", message, "Check its folder.") from None


def ask_model(model: Model, prompt: str) -> str:
    """Blocks until the answer is whole."""
    try:
        return _ask_command(model, prompt) if model.kind == "command" else _ask_endpoint(model, prompt)
    except (TimeoutError, subprocess.TimeoutExpired):
        hint = "Try again, or allow more with `lang notebook model --timeout`."
        raise ProtocolError("no_model", f"The model gave no answer in {model.timeout:g} s.", hint) from None


def _ask_command(model: Model, prompt: str) -> str:
    try:
        done = subprocess.run(model.command, input=prompt, capture_output=True, timeout=model.timeout, errors="replace")
    except (OSError, IndexError) as error:
        raise ProtocolError("no_model", f"The model's command cannot be run: {error}.", _CHOOSE) from None
    if done.returncode:
        said = (done.stderr or done.stdout).strip()[-_LONGEST_COMPLAINT:]
        raise ProtocolError(
            "no_model", f"`{model.command[0]}` exited with {done.returncode}: {said}", "Try it in a shell."
        )
    return done.stdout


def _ask_endpoint(model: Model, prompt: str) -> str:
    key, body = (
        os.environ.get(model.key_variable, "").strip(),
        {"model": model.name, "messages": [{"role": "user", "content": prompt}]},
    )
    try:
        if model.kind == "anthropic":
            headers = {"anthropic-version": _ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {})
            data = _post(model, "/v1/messages", body | {"max_tokens": _MOST_TOKENS}, headers, key)
            answer = msgspec.json.decode(data, type=_AnthropicAnswer)
            return "".join(each.text for each in answer.content) + _CUT_SHORT * (answer.stop_reason == "max_tokens")
        data = _post(model, "/chat/completions", body, {"Authorization": f"Bearer {key}"} if key else {}, key)
        choice = msgspec.json.decode(data, type=_OpenAiAnswer).choices[0]
        return (choice.message.content or choice.message.refusal or "") + _CUT_SHORT * (
            choice.finish_reason == "length"
        )
    except msgspec.MsgspecError as error:
        message = f"{model.url} did not answer as an {model.kind} endpoint does: {error}."
        raise ProtocolError("no_model", message, "Check the address and its kind.") from None


def _post(model: Model, path: str, body: object, headers: dict[str, str], key: str) -> bytes:
    headers |= {"Content-Type": "application/json"}
    request = urllib.request.Request(model.url.rstrip("/") + path, msgspec.json.encode(body), headers)
    try:
        with urllib.request.build_opener(_NoRedirects).open(request, timeout=model.timeout) as response:
            return bytes(response.read(_MOST_BYTES))
    except urllib.error.HTTPError as error:
        with error:
            raise _refused(model, error, key) from None
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(reason := getattr(error, "reason", error), TimeoutError):
            raise reason from None
        said = str(reason).replace(key or "\0", "<redacted>")
        raise ProtocolError("no_model", f"{model.url} cannot be reached: {said}.", "Check that it is up.") from None


def _refused(model: Model, error: urllib.error.HTTPError, key: str) -> ProtocolError:
    data = error.read(_MOST_BYTES)
    try:
        found = msgspec.json.decode(data, type=_Refusal).error
        said = found if isinstance(found, str) else found.message
    except msgspec.MsgspecError:
        said = data.decode(errors="replace").strip()
    hint = "Check the address and the model's name." if error.code < 500 else "Try again later."
    if error.code == 429:
        wait = error.headers.get("retry-after", "")
        hint = f"That is a rate limit. Try again {f'in {wait} s' if wait.isdigit() else 'later'}."
    elif error.code in (401, 403):
        hint = f"The key comes from {model.key_variable}, which is {'set' if key else 'not set'} where Jupyter started."
    said = said.replace(key or "\0", "<redacted>")[:_LONGEST_COMPLAINT]
    return ProtocolError("no_model", f"{model.url} answered {error.code}: {said}", hint)
