"""Seeded programs that move small numbers about, and a live run of one that notes the way of each number.

The numbers are few, so that many are equal and a chain cannot be right by matching values alone.
"""

import ast
import random

_PRELUDE = """\
class Box:
    def __init__(self, item):
        self.item = item

    def put(self, item):
        self.item = item

    @property
    def content(self):
        return self.item


def second(one, other=1):
    return other


def larger(one, other):
    if one > other:
        return one
    return other


def each_of(items):
    for item in items:
        yield item


def remember(item):
    global kept
    kept = item


kept = 0
"""
_VALUES = (
    "{k}",
    "{v}",
    "{v}",
    "kept",
    "box.item",
    "box.content",
    "row[{i}]",
    "row[-1]",
    "table['{key}']",
    "table.get('{key}', {v})",
    "table.get('z', {v})",
    "second({v}, {v})",
    "second(other={v}, one={k})",
    "second({v})",
    "second(*row[:2])",
    "larger({v}, {v})",
    "({v} if {v} > 1 else {v})",
    "({v} or {v})",
    "({v} + 1) % 3",
    "Box({v}).item",
    "[{v}, {v}][{i}]",
    "[second(0, each) for each in row][{i}]",
)
_STATEMENTS = (
    "{v} = {value}",
    "{v} = {value}",
    "{v} = second(\n    {value},\n    {value},\n)",
    "a, b = {value}, {value}",
    "box.item = {value}",
    "box.put({value})",
    "box = Box({value})",
    "row[{i}] = {value}",
    "row.append({value})",
    "row = [{value}, {value}]",
    "table['{key}'] = {value}",
    "table = {{'x': {value}, 'y': {value}}}",
    "remember({value})",
    "{v} += {k}",
)
_HEADERS = (
    "if {v} > 0:",
    "for {v} in row[:2]:",
    "for {v} in each_of([{v}, {v}]):",
    "for _, {v} in enumerate(({v}, {k})):",
)
RESULTS = ("a", "b", "c", "kept", "box.item", "row[0]", "row[-1]", "table['x']")


class _Filler:
    def __init__(self, chance):
        self.chance = chance

    def __getitem__(self, name):
        choices = {"k": "012", "v": "abc", "i": "01", "key": "xy", "value": _VALUES}[name]
        return self.chance.choice(choices).format_map(self)


def _block(chance, depth):
    for _ in range(chance.randint(2, 3) if depth else 14):
        if depth < 2 and chance.random() < 0.2:
            yield chance.choice(_HEADERS).format_map(_Filler(chance))
            yield from (f"    {line}" for line in _block(chance, depth + 1))
        else:
            yield from chance.choice(_STATEMENTS).format_map(_Filler(chance)).split("\n")


def generate(seed, functions):
    """Each function ends in a call of `done`, at which the `RESULTS` can be asked about."""
    chance, source = random.Random(seed), _PRELUDE + "\n\ndef done(*results):\n    pass\n"
    for number in range(functions):
        start = ["a = 0", "b = 1", "c = 2", "box = Box(0)", "row = [1, 2]", "table = {'x': 0, 'y': 1}"]
        body = [*start, *_block(chance, 0), f"done({', '.join(RESULTS)})"]
        source += f"\n\ndef f{number}():\n" + "".join(f"    {line}\n" for line in body) + f"\n\nf{number}()\n"
    return source


class Marked(int):
    """A number that knows its way: each statement that it or an operand came through, with the value there."""

    way = origins = frozenset()

    @classmethod
    def of(cls, number, way, origins):
        marked = cls(number)
        marked.way, marked.origins = way, origins
        return marked

    def _joined(self, number, other):
        return Marked.of(number, self.way | other.way, self.origins | other.origins)

    def __add__(self, other):
        return self._joined(int(self) + int(other), other)

    def __mod__(self, other):
        return self._joined(int(self) % int(other), other)


class _Marker(ast.NodeTransformer):
    """Passes each value that is read or computed through `seen`."""

    def visit(self, node):
        outer = getattr(self, "line", 0)
        self.line = node.lineno if isinstance(node, ast.stmt) else outer
        line, text = self.line, ast.unparse(node) if isinstance(node, ast.expr) else None
        node = self.generic_visit(node)
        self.line = outer
        if isinstance(node, ast.AugAssign):
            total = ast.BinOp(
                self._seen(ast.Name(node.target.id, ast.Load()), line, node.target.id), node.op, node.value
            )
            return ast.Assign([node.target], self._seen(total, line, node.target.id), lineno=line)
        if isinstance(node, ast.For):
            names = [each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)]
            node.body[:0] = [ast.parse(f"{name} = seen({name}, {line}, {name!r})").body[0] for name in names]
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return (
            self._seen(node, line, text) if text and is_read and not isinstance(node, ast.Starred | ast.Slice) else node
        )

    def _seen(self, node, line, text):
        return ast.Call(ast.Name("seen", ast.Load()), [node, ast.Constant(line), ast.Constant(text)], [])


def run_live(source):
    """The arguments of each `done`, and every line, expression and value text that the run saw."""
    results, sightings = [], set()

    def seen(value, line, text):
        sightings.add((line, text, repr(value)))
        if type(value) is int:
            value = Marked.of(value, frozenset(), frozenset([line]))
        if isinstance(value, Marked):
            return Marked.of(value, value.way | {(line, repr(value))}, value.origins)
        return (lambda *values: results.append(values)) if text == "done" else value

    tree = ast.fix_missing_locations(_Marker().visit(ast.parse(source)))
    exec(compile(tree, "live", "exec"), {"seen": seen})
    return results, sightings
