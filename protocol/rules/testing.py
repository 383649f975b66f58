"""What the probe and the report of a test run agree on."""

# A line that this many passing tests have run may not be counted further, so a smaller count is exact and this one is
# not. It says little against the line by then, and such lines are most of what counting costs.
COMMON_LINE_TESTS = 20


def is_assertion_helper(name: str, path: str) -> bool:
    """Whether the function is one such as `assert_frame_equal`, `assertContains` or SQLAlchemy's `eq_`."""
    return name.lstrip("_").startswith("assert") or path.endswith(("/assertions.py", "/asserts.py"))
