from sums import double


def test_two():
    assert double(2) == 4


def test_three():
    assert double(3) == 6
