def double(price):
    return price * 3
