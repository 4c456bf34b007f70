import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved import describe
from truth import ROOT, A, B, I

import mmse
from mmse import signal

FITS = {
    "plain": lambda: mmse.fit({"a": A, "温": B}, A * B, weights=I),
    "precise": lambda: mmse.fit((1980.0 + I)[:, None] ** [1, 2, 3], A),
    "complex": lambda: mmse.fit(A + 1j * B, np.c_[A, I], intercept=False, ridge=0.1),
    "known": lambda: mmse.solve(
        mmse.Moments([[2, 1], [1, 2]], [[7, 1], [8, 1]], [42, 5]), components=1
    ),
}
LONG = np.sin(np.arange(400) ** 2.0)
FILTERS = {
    "searched": lambda: signal.wiener(np.c_[A, B], I % 3, 2, "best", intercept=True),
    "predictor": lambda: signal.predictor(LONG + 1, 200, method="correlation"),
    "equalizer": lambda: signal.equalizer([1, 0.5j], 0.1, 4),
}


@pytest.mark.parametrize("name", FITS)
def test_a_fit_comes_back_exactly(name):
    (fit := FITS[name]()).save("fit.json")
    back = mmse.load("fit.json")
    for field in "theta", "intercept", "mse", "names", "condition":
        assert_array_equal(getattr(back, field), getattr(fit, field))
    assert str(back) == str(fit)
    assert_array_equal(mmse.solve(back.moments).theta, mmse.solve(fit.moments).theta)


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_comes_back_exactly(name):
    (f := FILTERS[name]()).save("filter.json")
    back, x = mmse.load("filter.json"), np.ones((9, *f.taps.shape[1:]))
    assert (type(back), back.mse_by_delay, back.solution.mse) == (
        type(f),
        f.mse_by_delay,
        f.solution.mse,
    )
    assert_array_equal(back.apply(x), f.apply(x))


def test_version_1_files():
    fit = mmse.load(ROOT / "tests/fixtures/fit-v1.json")  # of the first 30 rows
    assert fit.predict({"b": 2, "a": 1}) == 24
    more = mmse.solve(fit.moments + mmse.Moments.from_samples({"a": A[30:], "b": B[30:]}, I[30:]))
    assert_allclose(
        more.coef, mmse.fit(np.c_[A, B], np.r_[(3 + A + 10 * B)[:30], I[30:]]).coef, rtol=1e-13
    )
    f = mmse.load(ROOT / "tests/fixtures/filter-v1.json")
    assert_allclose([*f.taps, f.solution.mse], [17 / 42, 10 / 42, 17 / 42])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"rows": 39', '"rows": 38'), "checksum"),
        (lambda text: json.dumps(json.loads(text) | {"version": 4}), "version 4, newer"),
        (lambda text: "[1]", "not a saved mmse model"),
    ],
)
def test_bad_files(damage, message, tmp_path):
    FITS["plain"]().save(path := tmp_path / "fit.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        mmse.load(path)


def test_an_interrupted_save_keeps_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (path := tmp_path / "fit.json").write_text("old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        FITS["plain"]().save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


RELEASED = json.loads((ROOT / "tests/fixtures/v1-figures.json").read_text())


@pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning", "ignore::mmse.RankWarning")
@pytest.mark.parametrize("name", RELEASED)
def test_every_layout_of_version_1_gives_the_figures_that_its_release_gave(name):
    loaded = mmse.load(ROOT / f"tests/fixtures/v1/{name}.json")
    fit, figures = getattr(loaded, "solution", loaded), dict(RELEASED[name])
    assert list(fit.names[:12]) == figures.pop("names")
    for figure, parts in figures.items():
        if figure == "applied":
            found = loaded.apply(np.c_[A, B] if loaded.taps.ndim > 1 else A)
        elif figure == "solved_again":
            found = mmse.solve(fit.moments).coef
        else:
            found = getattr(fit, figure)
        expected = np.array([1, 1j])[: len(parts)] @ np.array(parts, float)
        rounding = 1e-25 * np.abs(np.nan_to_num(expected)).max()
        assert_allclose(np.ravel(found)[:12], expected, rtol=1e-10, atol=rounding, err_msg=figure)


VERSION_2 = json.loads((ROOT / "tests/fixtures/v2-figures.json").read_text())


@pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning", "ignore::mmse.RankWarning")
@pytest.mark.parametrize("name", VERSION_2)
def test_every_layout_of_version_2_gives_the_figures_that_its_release_gave(name):
    loaded = mmse.load(ROOT / f"tests/fixtures/v2/{name}.json")
    loaded.save("again.json")
    for copy in loaded, mmse.load("again.json"):
        found = describe(copy)
        assert found.keys() == VERSION_2[name].keys()
        for key, released in VERSION_2[name].items():
            if key in ("type", "names", "groups"):
                assert found[key] == released
                continue
            expected = np.array(released, float)
            rounding = 1e-13 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
            assert_allclose(np.array(found[key], float), expected, 1e-10, rounding, err_msg=key)
