"""Removing duplicates takes far longer than it should."""


def unique(items):
    seen = []
    for item in items:
        if item not in seen:
            seen.append(item)
    return seen


print(len(unique([f"order-{number}" for number in range(9000)])))
