"""Designing, applying and adapting filters on long signals."""

from functools import partial

import numpy as np
import padasip
from numpy.lib.stride_tricks import sliding_window_view
from pyroomacoustics import adaptive as room
from scipy import fft
from scipy.linalg import solve_toeplitz
from scipy.signal import correlate, lfilter, oaconvolve
from statsmodels.tsa.api import VAR
from statsmodels.tsa.ar_model import AutoReg, ar_select_order
from timing import best_time, compare, header, show, wanted

import mmse
from mmse.adaptive import LMS, NLMS, RLS

rng = np.random.default_rng(0)
N = 1_000_000
x = lfilter([1], [1, -0.5], rng.normal(size=N))
d = lfilter(rng.normal(size=24), 1, x) + 0.1 * rng.normal(size=N)


def recipe(taps):
    with fft.set_workers(-1):
        rxx, rdx = (correlate(s, x, method="fft")[N - 1 : N - 1 + taps] for s in (x, d))
    return solve_toeplitz(rxx, rdx, check_finite=False)


def design(taps, method):
    return mmse.signal.wiener(x, d, taps, method=method).taps


header()
for taps, method, target in (
    (32, "exact", 8),
    (512, "exact", 8),
    (4096, "exact", 1 / 3),
    (4096, "correlation", 5),
    (20_000, "correlation", 2),
):
    peer = {"correlate and solve_toeplitz": partial(recipe, taps)}
    compare(f"`wiener`, {taps:,} taps, {method}", partial(design, taps, method), peer, target, 1e-3)


def intervals(series, order):
    return mmse.signal.predictor(series, order).forecast_interval(series, 20)


def with_autoreg(series, order):
    model = ar_select_order(series, 20, order).model if order == "bic" else AutoReg(series, order)
    return model.fit().get_prediction(len(series), len(series) + 19).conf_int()


def with_var(series, order):
    fit = VAR(series).fit(20, ic=order) if order == "bic" else VAR(series).fit(order)
    center, _, high = fit.forecast_interval(series[-fit.k_ar :], 20)
    half = (high - center) * np.sqrt(fit.df_resid / fit.nobs)  # as with J, which divides by n
    return np.dstack([center - half, center + half])


for samples in 300, 100_000:
    for channels in 1, 3, 10:
        series = x[: samples * channels].reshape(channels, -1).T.cumsum(axis=1).squeeze()
        peer = with_autoreg if channels == 1 else with_var
        for order in (6, "bic") if samples > 100 * channels or channels == 3 else (6,):
            case = f"`predictor` and 20 intervals, order {order}, {samples:,} × {channels}"
            peers = {"statsmodels": partial(peer, series, order)}
            compare(case, partial(intervals, series, order), peers, 2, 1e-9)


def in_a_loop(f, received, points):
    """Decision feedback as it is usually written."""
    forward = np.convolve(received, f.taps)[f.delay :][: len(received)]
    decisions, weights, gain = (
        np.zeros(len(forward) + f.feedback, complex),
        f.feedback_taps,
        1 - f.mse,
    )
    for n, value in enumerate(forward):
        estimate = (value - weights @ decisions[n : n + f.feedback][::-1]) / gain
        decisions[n + f.feedback] = points[np.abs(estimate - points).argmin()]
    return decisions[f.feedback :]


levels, channel = np.array([-3, -1, 1, 3]) / np.sqrt(10), [0.3j, 1, 0.7, -0.4j, 0.2]
qam = (levels[:, None] + 1j * levels).ravel()
for noise_var in 0.003, 0.1:
    noise = rng.normal(0, np.sqrt(noise_var / 2), (200_000, 2)) @ [1, 1j]
    received = lfilter(channel, 1, rng.choice(qam, 200_000)) + noise
    f = mmse.signal.equalizer(channel, noise_var, 16, feedback=4)
    case = f"`Equalizer.detect`, 200,000 of 16-QAM, 4 fed back, noise {noise_var}"
    peers = {"a NumPy loop": partial(in_a_loop, f, received, qam)}
    compare(case, partial(f.detect, received, qam), peers, 2, 0)


def summed(convolve, columns, taps):
    """A peer's output for a signal of one or more channels, each contiguous."""
    first, *others = map(convolve, columns, taps.reshape(len(taps), -1).T)
    return sum(others, first)[: len(columns[0])]


records = {
    "": x[:600_000],
    ", complex": x[:600_000] + 1j * d[:600_000],
    ", 4 channels": rng.normal(size=(600_000, 4)),
}
for kind, record in records.items():
    columns = list(np.ascontiguousarray(record.reshape(len(record), -1).T))
    for taps in 64, 512:
        case = f"`Filter.apply`, {taps} taps, 600,000 samples{kind}"
        if wanted(case):
            f = mmse.signal.wiener(record, d[-600_000:], taps)
            peers = {
                "numpy.convolve": partial(summed, np.convolve, columns, f.taps),
                "oaconvolve": partial(summed, oaconvolve, columns, f.taps),
            }
            compare(case, partial(f.apply, record), peers, 2, 1e-12)


def ours(make, samples):
    f = make()
    f.run(x[:samples], d[:samples])
    return f.taps


def with_padasip(make, samples):
    f = make(w="zeros")
    f.run(d[:samples], sliding_window_view(np.r_[np.zeros(f.n - 1), x[:samples]], f.n)[:, ::-1])
    return f.w


def with_room(make, samples):
    f = make()
    for pair in zip(x[:samples], d[:samples], strict=True):
        f.update(*pair)
    return f.w


# Long filters get fewer samples: the peers keep every weight vector, or take very long.
for taps, samples, rls_samples, targets in (32, N, N, (10, 10, 5)), (512, 200_000, 4096, (2, 2, 2)):
    mu, filters = 0.1 / taps, padasip.filters
    cases = {
        "LMS": (
            partial(LMS, taps, mu),
            partial(filters.FilterLMS, taps, mu),
            partial(room.BlockLMS, taps, mu),
        ),
        "NLMS": (
            partial(NLMS, taps, 0.5),
            partial(filters.FilterNLMS, taps, 0.5, eps=0.01 * taps * x.var()),
            partial(room.NLMS, taps, 0.5),
        ),
        "RLS": (
            partial(RLS, taps, 0.999),
            partial(filters.FilterRLS, taps, 0.999, eps=1e-2),
            partial(room.RLS, taps, 0.999, 1e-2, np.float64),
        ),
    }
    for (name, (own, pada, pyroom)), target in zip(cases.items(), targets, strict=True):
        count = rls_samples if name == "RLS" else samples
        peers = {
            "padasip": partial(with_padasip, pada, count),
            "pyroomacoustics": partial(with_room, pyroom, count),
        }
        compare(
            f"{name}, {taps} taps, {count:,} samples",
            partial(ours, own, count),
            peers,
            target,
            1e-4,
        )


def lpc_in_a_loop(frames, order):
    """The error filter of each frame, as it is usually found with SciPy."""
    filters = np.ones((len(frames), order + 1))
    for frame, a in zip(frames, filters, strict=True):
        r = np.correlate(np.concatenate([frame, np.zeros(order)]), frame, "valid")
        a[1:] = -solve_toeplitz(r[:-1], r[1:], check_finite=False)
    return filters


frames = sliding_window_view(x, 400)[::160][:3000] * np.hamming(400)
compare(
    "`lpc`, order 16, 3,000 frames of 400",
    lambda: mmse.signal.lpc(frames, 16).error_filter,
    {"a SciPy loop": partial(lpc_in_a_loop, frames, 16)},
    3,
    1e-10,
)

if wanted("smooth"):
    seconds, _ = best_time(lambda: mmse.signal.smooth(x, 0.99 ** np.arange(N), 1))
    print(f"`smooth`, a million samples, r[k] = 0.99^k: {show(seconds)}")
    for samples in N // 10, N:
        lags = 0.9 ** np.arange(500)
        call = partial(mmse.signal.smooth, x[:samples], lags, [0.1, 0.04], blur=np.hanning(9))
        print(
            f"`smooth`, {samples:,} samples, a blur and coloured noise: {show(best_time(call)[0])}"
        )
