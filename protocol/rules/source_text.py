"""What can be told about a line of source without parsing it."""


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
