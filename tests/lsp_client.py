"""An editor, made of pygls's client, which checks every answer against the protocol's types."""

import asyncio
import contextlib

from lsprotocol import types
from pygls.lsp.client import LanguageClient


class Editor:
    def __init__(self, command, folder, env=None, patience=60):
        self.folder, self.texts, self.versions = folder, {}, {}
        # By URI, the latest of each.
        self.published = {}
        self.messages, self.requests = [], []
        self._patience, self._loop, self._news = patience, asyncio.new_event_loop(), asyncio.Event()
        self.client = LanguageClient("tests", "1")
        self.converter = self.client.protocol._converter
        self._listen("textDocument/publishDiagnostics", lambda params: self.published.update({params["uri"]: params}))
        self._listen("window/showMessage", lambda params: self.messages.append(params["message"]))
        self._listen("window/showDocument", self.requests.append, types.ShowDocumentResult(True))
        for method in ("workspace/inlayHint/refresh", "workspace/codeLens/refresh"):
            self._listen(method, lambda params, method=method: self.requests.append(method))
        self.wait(self.client.start_io(*command, cwd=folder, env=env))
        self.process = self.client._server

    def _listen(self, method, take, result=None):
        def handle(params):
            take(self.converter.unstructure(params))
            self._news.set()
            return result

        self.client.feature(method)(handle)

    def wait(self, work):
        return self._loop.run_until_complete(asyncio.wait_for(work, self._patience))

    def until(self, condition):
        async def watch():
            while not (found := condition()):
                self._news.clear()
                await self._news.wait()
            return found

        try:
            return self.wait(watch())
        except TimeoutError:
            raise AssertionError(f"it never held: {self.published}, {self.messages}") from None

    def _typed(self, method, params):
        shape = types.METHOD_TO_TYPES[method][2]
        return shape and self.converter.structure(params, shape)

    def send(self, method, params, number=None):
        return self.client.protocol.send_request(method, self._typed(method, params), msg_id=number)

    def answer(self, sent):
        return self.converter.unstructure(self.wait(asyncio.wrap_future(sent, loop=self._loop)))

    def ask(self, method, **params):
        return self.answer(self.send(method, params))

    def notify(self, method, **params):
        self.client.protocol.notify(method, self._typed(method, params))

    def initialize(self, encoding="utf-16", abilities=None, **options):
        capabilities = {
            "general": {"positionEncodings": [encoding]},
            "workspace": {"inlayHint": {"refreshSupport": True}, "codeLens": {"refreshSupport": True}},
            "window": {"showDocument": {"support": True}},
            "textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": True}, **(abilities or {})},
        }
        folders = [{"uri": self.folder.as_uri(), "name": "project"}]
        opening = {"capabilities": capabilities, "workspaceFolders": folders, "initializationOptions": options}
        self.capabilities = self.ask("initialize", **opening)["capabilities"]
        self._codec = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}[encoding]
        self.notify("initialized")
        return self

    def uri(self, name):
        return (self.folder / name).as_uri()

    def edit(self, name, text=None):
        """Opens the file if it is not open. Without a text, it has the file's."""
        self.texts[name] = (self.folder / name).read_bytes().decode("utf-8-sig") if text is None else text
        self.versions[name] = self.versions.get(name, 0) + 1
        document = {"uri": self.uri(name), "version": self.versions[name]}
        if self.versions[name] == 1:
            document |= {"languageId": "python", "text": self.texts[name]}
            self.notify("textDocument/didOpen", textDocument=document)
        else:
            self.notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": self.texts[name]}])

    def diagnostics(self, name, condition=lambda found: True):
        """Those of the latest version, once they meet the condition."""

        def ready():
            latest = self.published.get(self.uri(name))
            return latest and latest.get("version") == self.versions.get(name) and condition(latest["diagnostics"])

        self.until(ready)
        return list(self.published[self.uri(name)]["diagnostics"])

    def position(self, name, marked):
        """`marked` is some of the text, with `|` at the cursor."""
        text = self.texts[name]
        before = text[: text.index(marked.replace("|", "")) + marked.index("|")].split("\n")
        return {"line": len(before) - 1, "character": len(before[-1].encode(self._codec[0])) // self._codec[1]}

    def at(self, feature, name, marked=None, **params):
        if marked is not None:
            params["position"] = self.position(name, marked)
        return self.ask(f"textDocument/{feature}", textDocument={"uri": self.uri(name)}, **params)

    def everywhere(self, feature, name, **params):
        end = {"line": self.texts[name].count("\n"), "character": 0}
        return self.at(feature, name, range={"start": {"line": 0, "character": 0}, "end": end}, **params)

    def _offset(self, text, position):
        lines, (codec, size) = text.split("\n"), self._codec
        inside = lines[position["line"]].encode(codec)[: position["character"] * size].decode(codec)
        return sum(len(line) + 1 for line in lines[: position["line"]]) + len(inside)

    def text_of(self, name):
        return self.texts.get(name) or (self.folder / name).read_bytes().decode("utf-8-sig")

    def covered(self, name, span):
        text = self.text_of(name)
        return text[self._offset(text, span["start"]) : self._offset(text, span["end"])]

    def applied(self, name, edits):
        text = self.text_of(name)
        spans = [(*(self._offset(text, each["range"][end]) for end in ("start", "end")), each) for each in edits]
        for start, end, each in sorted(spans, key=lambda span: span[:2], reverse=True):
            text = text[:start] + each["newText"] + text[end:]
        return text

    def close(self):
        """Gives the server's exit status, and what it wrote to standard error."""
        with contextlib.suppress(Exception):
            if self.process.returncode is None:
                self.ask("shutdown")
                self.notify("exit")
        self.process.stdin.close()
        complaints = self.wait(self.process.stderr.read()).decode()
        self.wait(self.client.stop())
        self._loop.close()
        return self.process.returncode, complaints
