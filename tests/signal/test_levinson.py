"""`levinson` and `lpc` against exact rationals, closed forms and a recording of speech."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.linalg import toeplitz
from truth import normal, outside, solve_exactly

from mmse.signal import levinson, lpc, predictor


def predict_exactly(frame, order):
    """Return the error filter and J for whole numbers, with a complex system written as real."""
    products = np.correlate(frame, frame, "full")[len(frame) - 1 :][: order + 1]
    R, p = toeplitz(products[:-1]), products[1:]
    as_fractions = np.vectorize(lambda value: Fraction(int(value)), otypes=[object])
    matrix = as_fractions(np.block([[R.real, -R.imag], [R.imag, R.real]]))
    right = as_fractions(np.r_[p.real, p.imag])
    taps = solve_exactly(matrix, right)
    mse = (int(products[0].real) - right @ taps) / len(frame)
    return np.r_[1, -taps.astype(float).reshape(2, -1).T @ [1, 1j]], float(mse)


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from([float, complex]),
    stack=st.sampled_from([(), (1,), (5, 5)]),
    order=st.integers(1, 4),
    scale=st.sampled_from([1, 1e-140, 1e140]),
)
def test_each_frame_equals_exact_arithmetic(seed, kind, stack, order, scale):
    frames = np.rint(100 * normal(np.random.default_rng(seed), (*stack, 5), kind))
    found, index = lpc(scale * frames, order), tuple(size // 2 for size in stack)
    exact = [predict_exactly(frames[index], k) for k in range(1, order + 1)]
    power = np.mean(np.abs(frames[index]) ** 2)
    assert_allclose(found.error_filter[index], exact[-1][0], atol=1e-12)
    assert_allclose(found.reflection_coefficients[index], [a[-1] for a, _ in exact], atol=1e-12)
    assert_allclose(found.mse_by_order[index] / scale**2, [power, *(mse for _, mse in exact)])
    assert_array_equal(found.mse, found.mse_by_order[..., -1])


@pytest.mark.parametrize("pole", [0.8, 0.6 - 0.5j])
def test_a_first_order_process(pole):
    found = levinson(2 * pole ** np.arange(9), 3)
    assert_allclose(found.error_filter, [1, -pole, 0, 0], atol=1e-15)
    assert found.mse == pytest.approx(2 * (1 - abs(pole) ** 2))
    assert found.spectrum(2000, rate=8000) == pytest.approx(
        found.mse / 8000 / abs(1 + 1j * pole) ** 2
    )


def test_silent_frames_leave_the_others_alone():
    frames = np.array([[0, 0, 0, 0], [30_000, -30_000, 2, 1], [0, 0, 0, 0]], np.int16)
    found = lpc(frames, 2)
    assert_array_equal(found.error_filter[::2], [[1, 0, 0]] * 2)
    assert not found.mse_by_order[::2].any() and not found.reflection_coefficients[::2].any()
    assert_allclose(found.error_filter[1], predict_exactly(frames[1] * 1.0, 2)[0])
    assert lpc(frames[:0], 2).error_filter.shape == (0, 3)
    assert_allclose(lpc(1e-200 * frames, 2).error_filter, found.error_filter)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-9), ("f4", 1e-3)])
def test_pure_tones_are_predicted_without_error(dtype, tolerance):
    r = np.cos(np.linspace(0, np.pi, 200)[:, None] * np.arange(13))
    found = levinson(r.astype(dtype))
    assert (np.abs(found.reflection_coefficients) <= 1).all() and (found.mse >= 0).all()
    achieved = [a @ toeplitz(lags) @ a for a, lags in zip(found.error_filter, r, strict=True)]
    assert_allclose([achieved, found.mse], 0, atol=tolerance)


def test_smooth_frames_give_stable_predictors():
    frames = np.hanning(4000) ** 2 * np.sin(np.linspace(0.01, 3, 20)[:, None] * np.arange(4000))
    found = lpc(frames, 30)
    assert (np.abs(found.reflection_coefficients) < 1).all() and (found.mse > 0).all()


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("order", [7, 250])
def test_lpc_is_the_yule_walker_predictor(kind, order):
    x = normal(np.random.default_rng(0), 600, kind)
    model, found = predictor(x, order, method="correlation", intercept=False), lpc(x, order)
    assert_allclose(found.error_filter, model.error_filter, atol=1e-12)
    assert_allclose(found.spectrum([[-0.1, 0.3]]), model.spectrum([[-0.1, 0.3]]))


def test_frames_of_speech():
    speech = np.pad(wavfile.read(outside("real/0_jackson_0.wav"))[1], (400, 0))
    frames = sliding_window_view(speech, 200)[::80]
    found = lpc(frames, 10)
    assert not found.mse[:3].any()
    for index in 4, 25, 50:
        a, mse = predict_exactly(frames[index] * 1.0, 10)
        assert_allclose([*found.error_filter[index], found.mse[index]], [*a, mse], rtol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: levinson([1, 0.9, -0.9]), "r is not an autocorrelation"),
        (lambda: levinson([[1, 0, 0], [1, 1, 0]]), r"r\[1\] is not"),
        (lambda: levinson([[[1, 0], [0, 1]]]), r"r\[0, 1\] is not"),
        (lambda: levinson([-1, 0]), "first value is the power"),
        (lambda: levinson([1 + 1j, 0]), "first value is the power"),
        (lambda: levinson([1, 0.5], 2), "only 2 lags"),
        (lambda: levinson([]), "r has shape"),
        (lambda: lpc(np.ones((400, 2)), 8), "transpose frames"),
        (lambda: lpc([[1, 2], [3, np.nan]], 1), "row 1, column 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
