import sys

TAX = 0.25
PRICES = {"mug": 4.0, "pen": 1.5}


class Basket:
    def __init__(self):
        self.items = []
        self.total = 0

    def add(self, name):
        price = PRICES[name]
        self.items.append(name)
        self.total += price
        return price


def names(wanted):
    for name in wanted:
        yield name.lower()


def checkout(wanted):
    basket = Basket()
    password = "hunter2"
    for name in names(wanted):
        basket.add(name)
        print("added", name)
    due = basket.total * (1 + TAX)
    return due


print(checkout(["Mug", "Pen"]))
print(checkout(sys.argv[1:]))
