"""Starts `lang web`, and talks to it as a client without a browser would."""

import http.client
import json
import select
import socket
import subprocess
from urllib.parse import urlsplit

from support import LANG, PATIENCE, environment
from wsproto import ConnectionType, WSConnection, events


class Server:
    def __init__(self, *arguments, cwd=None, env=None, port=0):
        command = [LANG, "web", "--json", "--no-open", "--port", str(port), *map(str, arguments)]
        self.process = subprocess.Popen(command, cwd=cwd, env=environment(**env or {}), stdout=subprocess.PIPE)
        assert select.select([self.process.stdout], [], [], 4 * PATIENCE)[0], "no line came"
        line = json.loads(self.process.stdout.readline())
        self.url, self.token, self.link = line["url"], line["token"], line["link"]
        self.port = urlsplit(self.url).port

    def request(self, path, body=None, **headers):
        """The response, with its `text`. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, {k: v for k, v in headers.items() if v})
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def execute(self, code, **fields):
        return json.loads(self.request("/execute", {"code": code, **fields}).text)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait(PATIENCE)
        self.process.stdout.close()


class Socket:
    """`status` is that of the handshake. `events` are the messages so far that answered no request."""

    def __init__(self, server, **headers):
        headers = {"Authorization": f"Bearer {server.token}"} | headers
        self._socket = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
        self._protocol = WSConnection(ConnectionType.CLIENT)
        self.events, self._last_id = [], 0
        extra = [(name.encode(), value.encode()) for name, value in headers.items() if value]
        self._socket.sendall(self._protocol.send(events.Request(f"127.0.0.1:{server.port}", "/ws", [], extra)))
        self.status = getattr(self._next_event(), "status_code", 101)

    def _next_event(self):
        while (event := next(self._protocol.events(), None)) is None:
            data = self._socket.recv(1 << 16)
            assert data, "the connection ended"
            self._protocol.receive_data(data)
        return event

    def send(self, cmd, **fields):
        self._last_id += 1
        self.send_text(json.dumps({"cmd": cmd, "id": self._last_id, **fields}))
        return self._last_id

    def send_text(self, text):
        self._socket.sendall(self._protocol.send(events.TextMessage(text)))

    def read(self):
        pieces = [self._next_event()]
        while not pieces[-1].message_finished:
            pieces.append(self._next_event())
        return json.loads("".join(piece.data for piece in pieces))

    def reply_to(self, number):
        while (line := self.read()).get("id") != number:
            self.events.append(line)
        return line

    def __call__(self, cmd, **fields):
        return self.reply_to(self.send(cmd, **fields))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._socket.close()


def program(text, **others):
    return [{"name": "main.py", "text": text}, *({"name": f"{name}.py", "text": each} for name, each in others.items())]
