import os


def square(number):
    result = number * number
    return result


if os.fork() == 0:
    print("child", square(3))
else:
    os.wait()
    print("parent", square(4))
