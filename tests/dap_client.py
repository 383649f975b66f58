"""A DAP client that acts as an editor does. The tests and the benchmark share it."""

import itertools
import os
import select
import subprocess

from langdebug.protocol.framing import FrameDecoder, encode_frame


class Refused(Exception):
    def __init__(self, response):
        super().__init__(response["message"])
        self.response = response
        self.code = response["body"].get("error", {}).get("variables", {}).get("code")


class DapClient:
    """`check` is given every message that the adapter sends."""

    def __init__(self, reading, writing, check=None, patience=60):
        self.capabilities = {}
        # The events, responses and requests that nothing has taken yet.
        self.unread = []
        self.thread = None
        self._reading, self._writing = reading, writing
        self._check, self._patience = check, patience
        self._decoder = FrameDecoder()
        self._numbers = itertools.count(1)
        self._received = 0

    def write(self, data):
        while data:
            data = data[os.write(self._writing, data) :]

    def post(self, message):
        number = next(self._numbers)
        self.write(encode_frame({"seq": number, **message}))
        return number

    def send(self, command, /, **arguments):
        return self.post({"type": "request", "command": command, "arguments": arguments})

    def receive(self):
        """Reads some more. False at the end of the stream."""
        assert select.select([self._reading], [], [], self._patience)[0], f"nothing came after {self.unread[-5:]}"
        data = os.read(self._reading, 1 << 20)
        for message in self._decoder.feed(data):
            self._received += 1
            if self._check:
                self._check(message)
                assert message["seq"] == self._received
            if message.get("event") == "capabilities":
                self.capabilities |= message["body"]["capabilities"]
            self.unread.append(message)
        return bool(data)

    def take(self, is_wanted):
        while (message := next(filter(is_wanted, self.unread), None)) is None:
            assert self.receive(), f"the adapter ended after {self.unread[-5:]}"
        self.unread.remove(message)
        return message

    def response(self, number):
        response = self.take(lambda message: message.get("request_seq") == number)
        if not response["success"]:
            raise Refused(response)
        return response.get("body")

    def __call__(self, command, /, **arguments):
        return self.response(self.send(command, **arguments))

    def event(self, *names):
        return self.take(lambda message: message.get("event") in names)

    def output(self, category):
        """What has come so far, which is then forgotten."""
        found = [each for each in self.unread if each.get("event") == "output" and each["body"]["category"] == category]
        self.unread = [each for each in self.unread if each not in found]
        return "".join(each["body"]["output"] for each in found)

    def initialize(self, **arguments):
        self.capabilities = self("initialize", **{"adapterID": "langdebug", "pathFormat": "path", **arguments})
        return self

    def stopped(self):
        event = self.event("stopped", "terminated")
        assert event["event"] == "stopped", f"the program ended: {self.unread[-5:]}"
        self.thread = event["body"]["threadId"]
        return event["body"]

    def move(self, command, **arguments):
        self(command, **{"threadId": self.thread, **arguments})
        return self.stopped()

    def frames(self, **arguments):
        return self("stackTrace", **{"threadId": self.thread, **arguments})["stackFrames"]

    def scopes(self, frame=None):
        scopes = self("scopes", frameId=(frame or self.frames()[0])["id"])["scopes"]
        return {scope["name"]: scope for scope in scopes}

    def children(self, parent, **arguments):
        rows = self("variables", variablesReference=parent["variablesReference"], **arguments)["variables"]
        return {row["name"]: row for row in rows}

    def locals(self, frame=None):
        return {name: row["value"] for name, row in self.children(self.scopes(frame)["Locals"]).items()}


class AdapterProcess(DapClient):
    """An adapter on its standard streams."""

    def __init__(self, command, check=None, patience=60, **options):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
        super().__init__(self.process.stdout.fileno(), self.process.stdin.fileno(), check, patience)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.stdin.close()
            try:
                self.process.wait(self._patience)
            finally:
                self.process.kill()
