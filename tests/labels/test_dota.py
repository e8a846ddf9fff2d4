import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aslant import read_labels
from aslant.errors import LabelError
from aslant.labels.fields import Fields

CLEAN = "0 0 10 0 10 5 0 5 ship 0\n1.5 1 9 2 9 8 1 7 plane 1\n"


def read(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(" ", ","),
        CLEAN.replace(" ", ", "),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace("ship 0", "ship").replace("plane 1", "plane 2"),
        "imagesource:GoogleEarth\ngsd:null\n" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.replace("\n", "\r").strip(),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    clean, objects = read(tmp_path, CLEAN), read(tmp_path, text)
    assert np.array_equal(objects.corners, clean.corners)
    assert objects.names.tolist() == ["ship", "plane"]
    assert objects.difficult.tolist() == [False, True]


@pytest.mark.parametrize(
    ("ending", "name", "difficult"),
    [
        ("Dry Cargo Ship 0", "Dry Cargo Ship", 0),
        ("Boeing 737", "Boeing 737", 0),
        ("3 1", "3", 1),
        ("船", "船", 0),
    ],
)
def test_class_names(tmp_path, ending, name, difficult):
    objects = read(tmp_path, f"0 0 10 0 10 5 0 5 {ending}")
    assert (objects.names[0], objects.difficult[0]) == (name, difficult)


def test_crossed_corners_make_a_box(tmp_path):
    objects = read(tmp_path, "0 0 10 5 10 0 0 5 ship")
    assert objects.corners[0].tolist() == [[0, 0], [10, 0], [10, 5], [0, 5]]


@pytest.mark.parametrize(
    "line",
    [
        b"0 0 10 0 10 5 ship 0",
        b"0 0 nan 0 10 5 0 5 ship",
        b"0,5 0,5 9,5 0,5 9,5 5,5 0,5 5,5 ship 0",
        b"0 0 10 0 10 5 0 5 caf\xe9",
        b"0 0 10 0 10 5 0 5",
    ],
)
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(LabelError, match=r"a.txt, line 4: "):
        read(tmp_path, CLEAN.encode() + b"\r\n" + line)


@given(
    st.lists(st.text("0123456789+-.eEx", min_size=1, max_size=9) | st.floats(-1e9, 1e9).map(str))
)
def test_numbers_read_as_python_reads_them(words):
    values = Fields([None], [" ".join(words).encode()]).values
    for word, value in zip(words, values, strict=True):
        try:
            expected = float(word)
        except ValueError:
            assert np.isnan(value)
        else:
            if 1e-250 < abs(expected) < 1e11:
                assert value == pytest.approx(expected, rel=1e-15, abs=0)
