"""`%%ai`, against a server on loopback that answers as each API's reference says."""

import json
import random
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import lang

from langdebug.notebook.models import Model, ask_model
from langdebug.notebook.prompts import code_in, make_prompt
from langdebug.protocol.errors import ProtocolError

ANSWER = "Use this:\n```python\nran = True\n```\nDone."
ANSWERS = {
    "/v1/chat/completions": {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}],
    },
    "/v1/messages": {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": ANSWER}],
        "stop_reason": "end_turn",
    },
}


class Endpoint(ThreadingHTTPServer):
    """`trouble` is a status, headers and a body to answer with instead, or `silence`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.trouble = f"http://127.0.0.1:{self.server_port}", [], None
        self.closing = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.headers, body))
        if self.server.trouble == "silence":
            self.server.closing.wait()
            return
        status, headers, answer = self.server.trouble or (200, {}, ANSWERS[self.path])
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "key-7651")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.mark.parametrize("version", ["3.13"])
def test_nothing_is_sent_until_a_model_is_chosen_and_its_code_is_never_run(endpoint, kernel):
    kernel.run("password = 'hunter' + '2-7651'\nlogin = {'user': 'ann', 'url': 'db/' + password}", "c1")
    kernel.run("login['port']", "c2")
    assert "nothing was sent" in kernel.run("%%ai\nMend it")["text"]
    shown = kernel.run("%%ai --show\nMend it")["text"]
    assert all(each in shown for each in ("login['port']", "'user': 'ann'", "KeyError: 'port'", "Mend it"))
    assert "hunter2" not in shown and endpoint.requests == []
    reader = f"{sys.executable} -c \"print('```\\nran = ' + str(len(open(0).read())) + '\\n```')\""
    for choice, code in (
        (("small", "--openai", f"{endpoint.url}/v1", "--key-variable", "TEST_KEY"), "ran = True"),
        (("small", "--anthropic", endpoint.url, "--key-variable", "TEST_KEY"), "ran = True"),
        (("--command", reader), f"ran = {len(shown) - 1}"),
    ):
        assert lang("notebook", "model", *choice, env=kernel.env).returncode == 0
        assert kernel.run("%%ai\nMend it")["payload"] == [{"source": "set_next_input", "text": code, "replace": False}]
    assert kernel.run("'ran' in globals()")["text"] == "False\n"
    (openai, first), (anthropic, second) = endpoint.requests
    assert first == {"model": "small", "messages": [{"role": "user", "content": shown[:-1]}]}
    assert openai["Authorization"] == "Bearer key-7651" and second == first | {"max_tokens": 4096}
    assert (anthropic["x-api-key"], anthropic["anthropic-version"]) == ("key-7651", "2023-06-01")


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (
            (429, {"retry-after": "7"}, {"error": {"message": "Slow down"}}),
            "Slow down That is a rate limit. Try again in 7 s",
        ),
        (
            (401, {}, {"error": {"message": "Wrong key-7651"}}),
            "Wrong <redacted> The key comes from TEST_KEY, which is set",
        ),
        (
            (529, {}, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
            "529: Overloaded",
        ),
        ((302, {"Location": "/elsewhere"}, {}), "answered 302"),
        ((200, {}, ["other"]), "did not answer as an"),
        ("silence", "no answer in 0.2 s"),
    ],
)
def test_an_endpoints_trouble_is_named(endpoint, kind, trouble, words):
    endpoint.trouble = trouble
    with pytest.raises(ProtocolError) as refused:
        ask_model(Model(kind, endpoint.url, "small", "TEST_KEY", timeout=0.2 if trouble == "silence" else 60), "Hello")
    assert words in f"{refused.value.message} {refused.value.hint}"


@pytest.mark.parametrize(
    ("code", "words"),
    [("exit('no credit')", "exited with 1: no credit"), ("open(0).read(); __import__('signal').pause()", "no answer")],
)
def test_a_commands_trouble_is_named(code, words):
    with pytest.raises(ProtocolError, match=words):
        ask_model(
            Model("command", command=[sys.executable, "-c", code], timeout=0.2 if "pause" in code else 60), "Hello"
        )


@pytest.mark.parametrize(
    "cell",
    [
        "api_key = 's3cr3t-value'",
        'connect(host="db", password="s3cr3t-value")',
        "os.environ['HF_TOKEN'] = 's3cr3t-value'",
        'settings = {"client_secret": "s3cr3t-value"}',
        "token: str = 's3cr3t-value'",
        "engine('postgresql://ann:s3cr3t-value@db/shop')",
        "%env API_KEY=s3cr3t-value",
        "!tool login --token s3cr3t-value",
        "client('sk-abcdefghijklmnop-s3cr3t-value')",
    ],
)
def test_a_secret_is_masked_wherever_it_turns_up(cell):
    prompt = make_prompt("Why?", [("nb.ipynb:1", cell)], {"copy": repr(cell)}, f"ValueError: {cell}", [])
    assert "s3cr3t" not in prompt and "<redacted>" in prompt


def test_the_code_of_any_answer_is_part_of_it():
    chance, pieces = random.Random(0), ("```", "````", "python", "sh", "\n", "\n", "x = 1", " ", "words")
    for _ in range(2000):
        answer = "".join(chance.choices(pieces, k=chance.randrange(14)))
        assert all(line.strip() in answer for line in code_in(answer)[1].split("\n"))
    assert code_in("A\n```sh\npip install x\n```\n```py\nx = 1\n```") == ("A\n```sh\npip install x\n```", "x = 1")
