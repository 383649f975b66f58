def load(n):
    pallet = "pallet-%d" % (n * 979)
    return 60 // (n - 7)

load(7)
