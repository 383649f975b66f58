"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { lastMentions, testAround } = require("../src/pythonText");

/** The cursor is on the line that has `word`. */
function at(read, text, word) {
  return read(text, text.split("\n").findIndex((line) => line.includes(word)));
}

const TESTS = `
import pytest
class TestShop:
    def test_one(self):
        query = """
select (1
def test_fake():
"""
        assert query  # don't (
    @pytest.mark.parametrize(
        "size",
        [1, 2],
    )
    async def test_two(
        self, size
    ):
        def inner():
            return 'it\\'s'
    def helper(self):
        return 3
if True:
    unrelated = 1
`;

for (const [word, names] of Object.entries({
  import: [],
  "assert query": ["TestShop", "test_one"],
  test_fake: ["TestShop", "test_one"],
  parametrize: ["TestShop", "test_two"],
  "[1, 2]": ["TestShop", "test_two"],
  "self, size": ["TestShop", "test_two"],
  "return 'it": ["TestShop", "test_two"],
  "return 3": ["TestShop"],
  unrelated: [],
})) {
  test(`the test around ${word}`, () => {
    assert.deepEqual(at(testAround, TESTS, word), names);
    assert.deepEqual(at(testAround, TESTS.replaceAll("\n", "\r\n"), word), names);
  });
}

test("a mention is one of this function's variable", () => {
  const text = `size = 0
def outer(size=1, f=2):
    total = other = name = 15
    """
    total
    """
    def helper(total):
        return total
    print(f"other {name!r}", cart.total,
          size=3)
    stop_here()
    total = 1`;
  const mentions = at(lastMentions, text, "stop_here");
  assert.deepEqual(["size", "f", "total", "other", "name"].map((name) => mentions.get(name)), [1, 1, 2, 2, 8]);
});

test("a global is not shown in a function that has the same name", () => {
  assert.equal(at(lastMentions, "x = 1\ndef same(x): return x\ndef more(x):\n    return x\nstop_here()", "stop_here").get("x"), 0);
});
