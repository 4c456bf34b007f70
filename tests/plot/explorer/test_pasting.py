"""Two columns from a spreadsheet become the points."""

import numpy as np
from browser import check_numbers, click, find_faults, read_numbers, read_text
from numpy.testing import assert_allclose

import mmse

POINTS = np.array([[1.5, 2], [-2, 1234.5], [3, 0.25]])


def paste(page, text):
    """Put the text in the dialog, which is opened if need be, and press its button."""
    if not page.is_visible("#pasted"):
        click(page, "#paste")
    page.fill("#pasted", text)
    click(page, "#use-pasted")


def check_points(page, points):
    x, y = np.transpose(points)
    check_numbers(page, mmse.Moments.from_samples(np.c_[np.ones(len(x)), x], y))
    assert page.locator("#data .point").count() == len(x) and not find_faults(page)


def test_every_usual_layout_gives_the_same_points(visit):
    page = visit()
    for text in [
        "1.5\t2\n-2\t1234.5\n3\t0.25",
        "\nsun\train\r\n1,5\t2\r\n\t\r\n−2\t1.234,5\r\n3\t0,25\r\n\r\n",
        "1.5\t2\t\n-2\t1,234.5\t\n+3\t2.5E-1\t",
        "x;y\n1,5;2\n-2;1\u202f234,5\n3;,25",
        '"a, b",c\n"1,5",2\n-2,"1234,5"\n3,"0,25"',
        "1.5, 2\n-2, 1234.5\n3, .25",
        " 1,5  2\n-2 1234,5\n 3  0,25",
    ]:
        paste(page, text)
        check_points(page, POINTS)
        assert "Read 3 points" in read_text(page, "#problem")
        page.keyboard.press("Control+z")
        assert read_numbers(page).p0 == 2.6


def test_a_bad_cell_is_named_and_nothing_is_lost(visit):
    page = visit()
    for text, reason in {
        "x\ty\n1\t2\n\n3\tn/a": "Row 4, column 2: “n/a” is not a number",
        "1O\t2O\n3\t4": "Row 1, column 1: “1O”",
        "1\t2\n\t4": "Row 2, column 1 is empty",
        "1\n2": "Row 1, column 2 is empty",
        "1.5\t2\n3\t4,5\n5\t6.5": "Row 2, column 2: “4,5”",
        "1\t2,500\n2\t3": "could mean 2500 or 2.5",
        "1\t2\n3\t4\t5": "Row 2 has 3 columns",
        "1\t1e999": "out of range",
        "x\ty": "no numbers",
        "1\t2\n" * 501: "501 rows, and the page takes up to 500",
    }.items():
        paste(page, text)
        assert reason in read_text(page, "#paste-problem")
        assert page.input_value("#pasted") == text
    page.keyboard.press("Escape")
    assert read_numbers(page).p0 == 2.6 and page.is_disabled("#undo")


def test_the_clipboard_is_pasted_straight_on_the_page(visit):
    page = visit()
    click(page, "#paste")
    page.fill("#pasted", "<b>sun</b>\train\n" + "\n".join(f"{x}\t{y}" for x, y in POINTS))
    for key in "Control+a", "Control+x", "Escape", "Control+v":
        page.keyboard.press(key)
    check_points(page, POINTS)
    assert "<b>sun</b>" in read_text(page, "#data")


def test_the_most_rows_far_from_zero_keep_their_digits(visit):
    seconds = 1.7e9 + np.arange(500)
    y = 0.02 * np.arange(500) + np.random.default_rng(0).normal(size=500)
    page = visit()
    paste(page, "\n".join(f"{a}\t{b}" for a, b in zip(seconds, y, strict=True)))
    shown, fit = read_numbers(page), mmse.fit(seconds, y)
    assert_allclose([*shown.best, shown.minimum], [fit.intercept, *fit.coef, fit.mse], rtol=1e-7)
    assert_allclose(shown.cost, y.var(), rtol=1e-5)
    assert not find_faults(page)
