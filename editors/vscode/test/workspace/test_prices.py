from prices import double


class TestPrices:
    def test_other(self):
        assert double(1) == 0

    def test_double(self):
        assert double(2) == 4
