import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aslant.imagery import Image
from aslant.labels import rows
from aslant.labels.rows import Numbers, Rows, Texts
from aslant.objects import Objects

AWKWARD = [0, -1e-12, 0.9999999999, 9999.99999, 10_000, -100_000_001.5, 0.00010001, math.nan]


@given(st.lists(st.floats(-1e12, 1e12)), st.integers(0, 9), st.booleans())
def test_numbers_are_written_as_python_writes_them(values, decimals, fixed):
    values = np.array([*AWKWARD, *values])
    text = b"".join(Rows("%s ", Numbers(values, decimals, fixed)).text(np.arange(len(values))))
    for word, value in zip(text.decode().split(), values.tolist(), strict=True):
        expected = set()
        for nudge in (-1e-15, 0, 1e-15):  # a tie may fall either way
            exact = f"{value + nudge * min(abs(value), 1):z.{decimals}f}".replace("nan", "null")
            expected.add(exact if fixed or not decimals else exact.rstrip("0").rstrip("."))
        assert word in expected or math.isclose(abs(float(word) - value), 0.5 / 10**decimals)


def test_each_image_gets_its_own_rows_across_blocks(monkeypatch):
    monkeypatch.setattr(rows, "_WORDS_AT_ONCE", 30)
    ids, numbers = np.array([3, 1, 1, 3, 1, 1, 1, 2]), np.arange(8)
    objects = Objects.of(np.zeros((8, 8)), 0, ["a"], list(map(Image, "vwxyz")), image_ids=ids)
    odd = Rows("%s", Texts(["", "船%s"], numbers % 2), where=numbers > 2)
    texts = [text.decode() for _, text in Rows("%s%s;", Numbers(numbers), odd).by_image(objects)]
    assert texts == ["", "1;2;4;5船%s;6;", "7船%s;", "0;3船%s;", ""]
