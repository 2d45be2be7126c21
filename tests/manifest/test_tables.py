import numpy as np
import pytest

from monai_ext.errors import InputError
from monai_ext.io import LabelStyle, read_scan_labels, scan_from_array

CLEAN = "bscan,ascan,ILM,BM\n0,0,10.5,30\n0,1,11,\n1,7,12.25,31\n"


@pytest.fixture
def read(tmp_path):
    def run(text, **style):
        (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        scan = scan_from_array(np.arange(2 * 40 * 8).reshape(2, 40, 8))
        return read_scan_labels(tmp_path / "a.csv", scan, LabelStyle(**style))[0]

    return run


@pytest.mark.parametrize(
    ("text", "style"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;\r\n"), {}),
        ("sep=;\nEye 7, second grading\n\n" + CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace("BM\n", "BM\n,,px,px\n"), {}),
        ("B-scan, A-scan, ilm (px), bm (px), note,\n0, 0, 10.5, 30, fine,\n0, 1, 11, NaN\n1.0, 7, 12.25, 31\n", {}),
        ("slice,x,boundary,y\n0,0,ILM,10.5\n0,0,BM,30\n0,1,ilm,11\n1,7,BM,31\n1,7,ILM,12.25\n", {}),
        ("bscan,ascan,ILM,BM\n1,1,11.5,31\n1,2,12,0\n2,8,13.25,32\n", {"first_index": 1}),
    ],
)
def test_reads_alike(read, text, style):
    expected = np.full((2, 2, 8), np.nan)
    expected[0, 0, :2], expected[0, 1, 0], expected[1, :, 7] = (10.5, 11), 30, (12.25, 31)
    labels = read(text, **style)
    assert labels.names == ("ILM", "BM")
    np.testing.assert_array_equal(labels.boundaries, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("10.5", "10,5"), "line 2 has more cells"),
        (CLEAN.replace("11", "1l"), "line 3: '1l' under ILM is not a number"),
        (CLEAN.replace("0,1,", "0,0,"), "line 2: a later line gives ILM"),
        ("bscan,ascan,ILM\n1,1,9\n2,8,9\n", "--one-based"),
        (CLEAN.replace("1,7", "1,70"), "line 4: ascan 70 is not one of the scan's, 0 to 7"),
        ("bscan;ascan;ILM\n0;0;1.180\n", "may be in thousands"),
        ("ascan,ILM\n0,9\n", "add a column bscan"),
        ("bscan,ascan,ILM,ilm\n0,0,9,9\n", "two columns named ILM"),
        ("10,11,12\n30,31,32\n", "no header"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_refuses_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=rf"^a\.csv: .*{cause}"):
        read(text)


@pytest.mark.parametrize("number", ["1,180.5", "1.180,5", "1\xa0180,5"])
def test_thousands_with_decimals_are_not_ambiguous(read, number):
    assert read(f"bscan;ascan;BM\n0;0;{number}\n").boundaries[0, 0, 0] == 1180.5
