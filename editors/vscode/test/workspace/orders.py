def price_of(item):
    price = item.get("price")
    if price == 0:
        print("free")
    return price


def total(items):
    result = 0
    for item in items:
        result += price_of(item)
    return result


total([{"price": 2}, {"price": 3.5}, {"name": "mug"}])
