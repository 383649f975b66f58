"""A paid order is cancelled, and no refund is made."""


def refund(order):
    print("refunded", order["price"])


def cancel(order):
    if order["state"] != "Paid":
        return
    refund(order)


order = {"price": 30, "state": "new"}
order["state"] = "paid"
cancel(order)
