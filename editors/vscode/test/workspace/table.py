import os
import sys

import pandas

orders = pandas.DataFrame({"item": ["mug", None] * 150, "price": range(300)})
print(os.environ["SHOP"], sys.argv[1:], __debug__)
breakpoint()
