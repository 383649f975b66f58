"""What the probe and the report agree on about the lines that tests run."""

# A line that this many passing tests have run may not be counted further, so a smaller count is exact and this one is
# not. It says little against the line by then, and such lines are most of what counting costs.
COMMON_LINE_TESTS = 20
