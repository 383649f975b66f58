"""Each `case_` function crashes. A comment marks a line that its chain must have, and one with a kind its last step.

The expectations are model-labelled.
"""

import asyncio
import collections
import contextlib
import functools
import json
import os
from dataclasses import dataclass

RATES = {"eu": 2}
LIMIT = 0  # global: literal


def rate(region):
    return RATES.get(region, 0)  # look_up: default


def case_look_up():
    taxes = [10 * rate(each) for each in ("eu", " us", "eu")]  # look_up
    return 1 / taxes[1]


def case_global():
    return 1 / LIMIT


def scale(value, factor=0):  # parameter: default
    return value * factor  # parameter


def case_parameter():
    return 1 / scale(5)


class Account:
    fee = 0  # class_attribute: literal

    def __init__(self, balance):
        self.balance = balance
        self.owner = None  # never_set

    def drain(self):
        self.balance = 0  # attribute: literal  # property: literal  # equal_store: literal

    def open(self, is_ready):
        if is_ready:  # never_set
            self.owner = "ann"

    @property
    def spare(self):
        return self.balance * 2  # property


def case_attribute():
    account = Account(5)
    alias = account
    alias.drain()
    return 1 / account.balance


def case_equal_store():
    account = Account(0)
    account.drain()
    return 1 / account.balance


def case_property():
    account = Account(5)
    account.drain()
    return 1 / account.spare


def case_class_attribute():
    return 1 / Account(5).fee


def case_never_set():
    account = Account(5)
    account.open(False)  # never_set: literal
    return account.owner.upper()


def find(names, wanted):
    for name in names:
        if name == wanted:  # fell_through
            return name


def case_fell_through():
    return find(["ann", "bob"], "cy").upper()  # fell_through: literal


def case_bypassed():
    size = 3  # bypassed: literal
    count = 0  # bypassed
    if size > 5:  # bypassed
        count = size
    return 1 / count


def case_loop():
    groups = {"red": [1], "green": []}  # loop: literal
    for _, members in groups.items():
        total = 10 / len(members)
    return total


def case_unpacking():
    first, second = 0, 0  # unpacking: literal
    pair = (second, 0)
    first, _ = pair
    return 1 / first


def countdown(start):
    while True:
        yield start
        start -= 1  # generator


def case_generator():
    for number in countdown(3):  # generator: literal
        1 / number


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@logged
def share(total, people):
    return total / people


def case_decorator():
    nobody = 0  # decorator: literal
    return share(0, nobody)


def case_keyword():
    nobody = 0  # keyword: literal
    return share(people=nobody, total=0)


def case_closure():
    count = 1

    def reset():
        nonlocal count
        count = 0  # closure: literal

    reset()
    return 1 / count


@dataclass
class Order:
    price: int
    quantity: int = 0  # field_default: default


def case_field():
    free = 0  # field: literal
    order = Order(free, 0)
    return 1 / order.price


def case_field_default():
    return 1 / Order(0).quantity


def case_moved():
    numbers = [4, 9]
    numbers.append(0)  # moved: literal
    numbers.sort()
    numbers.insert(0, 7)
    return 1 / numbers[1]


def case_cleared():
    numbers = [4]
    numbers.clear()  # cleared: library
    return numbers[0]


def case_library():
    settings = json.loads('{"size": 0}')  # library: library
    return 1 / settings["size"]


def case_input():
    home = os.environ.get("NO_SUCH_VARIABLE")  # input: input
    return home.upper()


def case_factory():
    counts = collections.defaultdict(int)
    seen = counts["x"]  # factory: default
    return 1 / seen


def guarded(lock):
    with lock:
        try:
            return 0  # clean_up: literal
        finally:
            lock = None


def case_clean_up():
    return 1 / guarded(contextlib.nullcontext())


def check(age):
    if age < 0:  # raised
        raise ValueError("too young")


def case_raised():
    age = -1  # raised: literal
    check(age)


def case_wrapped():
    key = "us"  # wrapped: literal
    try:
        RATES[key]  # wrapped
    except KeyError as error:
        raise ValueError("no rate") from error


def case_unbound():
    is_known = False  # unbound: literal
    if is_known:  # unbound
        name = "ann"
    return name


def double(numbers):
    return [each * 2 for each in numbers]  # assertion


def case_assertion():
    numbers = [1, 1]
    numbers.append(4)  # assertion: literal
    assert double(numbers) == [2, 2, 6]


async def fetch(size):
    await asyncio.sleep(0)
    return size - 1  # awaited


async def average():
    return 1 / await fetch(1)  # awaited: literal


def case_awaited():
    asyncio.run(average())


def case_filtered():
    floor = 9
    numbers = [1, 2]  # filtered: literal
    large = [each for each in numbers if each > floor]  # filtered
    return large[0]


def case_conditional():
    is_on = False  # conditional: literal
    size = 4 if is_on else 0  # conditional
    return 1 / size


def case_sum():
    orders = [Order(2), Order(float("nan")), Order(3)]  # sum: literal
    total = sum(each.price for each in orders)  # sum
    return int(total)


def case_far_back():
    first = 0  # far_back: literal
    numbers = {"first": first}
    for index in range(3000):
        numbers["last"] = index
    return 1 / numbers["first"]


def case_accumulated():
    stock = 5
    for sold in (2, 3):  # accumulated: literal
        stock -= sold  # accumulated
    return 1 / stock


def case_chained():
    text = "a=0"  # chained: literal
    size = int(
        text
        .split("=")[1]
        .strip()
    )  # fmt: skip
    return 1 / size


def caught():
    pass


for name, case in list(globals().items()):
    if name.startswith("case_"):
        try:
            case()
        except Exception:
            caught()
