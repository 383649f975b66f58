"""It exits with 0, though one of the orders is never priced."""

import logging


def price(order):
    return order["count"] * order["unit_price"]


for order in ({"count": 2, "unit_price": 4}, {"count": 1, "unit-price": 9}):
    try:
        print(price(order))
    except Exception:
        logging.exception("skipped an order")
