"""Charts of a filter: its taps, its frequency response, and the spectrum of a predictor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeGuard, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .. import adaptive
from .._data.checks import check_finite, check_positive, find_columns
from .._numerics.arrays import Array
from ..signal import Equalizer, Filter, LinearPrediction, Predictor
from ._style import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    PINK,
    RED,
    add_legend_below,
    ensure_axes,
    get_text_colour,
    label_axes,
    shorten_name,
)

_Model: TypeAlias = Predictor | LinearPrediction
_OneDesign: TypeAlias = Filter | LinearPrediction | adaptive.AdaptiveFilter | ArrayLike
_Designs: TypeAlias = _OneDesign | Mapping[str, _OneDesign]
_Curve: TypeAlias = tuple[Array, Array]
_Series = TypeVar("_Series")

_COLOURS = BLUE, RED, GREEN, PINK, AMBER, GREY
_DASHES = "-", "--", ":", "-."
_MARKERS = "os^vDPX<>*p"
# More stems than this would merge, so the taps are drawn as a line.
_MOST_STEMS = 100
# A null in the gain is −∞ dB, so it is drawn at this share of the peak, 100 dB down.
_DEEPEST_NULL = 1e-5
# A model's peaks can be far narrower than its order suggests, so it gets this many frequencies.
_MODEL_POINTS = 4096
# More frames than this would repeat a line style.
_MOST_FRAMES = 24
_SHAPE_ONLY = "1 / |A(f)|², since J is 0"


def taps(design: _Designs, *, ax: Axes | None = None) -> Axes:
    """Draw the impulse response of a `Filter`, an adaptive filter, or an array of taps.

    An `Equalizer` that is drawn alone shows its feedback taps too. The arguments are those of
    `response`.

    Examples
    --------
    >>> taps([1, -0.5, 0.25]).get_xlabel()
    'lag k'
    """
    series = _collect_series(design, _get_taps)
    if isinstance(design, Equalizer) and design.feedback:
        series = {"forward": design.taps, "feedback": design.feedback_taps}
    if any(values.dtype.kind == "c" for values in series.values()):
        series = {
            f"{part} {text}": take(values)
            for text, values in series.items()
            for part, take in (("Re", np.real), ("Im", np.imag))
        }
    ax = ensure_axes(ax, _choose_size(len(series)))
    spread = 0.4 if len(series) <= len(_DASHES) else 0.7
    for number, (text, values) in enumerate(series.items()):
        colour, dashes, marker = choose_style(number)
        # Each series stands a little to one side of its lag, so that no stem hides another.
        lags = np.arange(len(values)) + spread * (number - (len(series) - 1) / 2) / len(series)
        if len(values) <= _MOST_STEMS:
            ax.vlines(lags, 0, values, color=colour, linewidth=2)
            ax.plot(lags, values, marker, color=colour, markersize=7, label=text)
        else:
            ax.plot(lags, values, dashes, color=colour, label=text)
    ax.axhline(0, color=get_text_colour(), linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label_axes(ax, "Filter taps", "lag k", "taps[k]")
    if len(series) > 1:
        add_legend_below(ax)
    return ax


def response(design: _Designs, rate: float | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the gain against frequency of a `Filter`, an adaptive filter, or an array of taps.

    A predictor of horizon 1 is drawn as its model of the signal. That is the filter √J / A(f)
    which makes the signal from white noise, so the curve has the shape of the signal's spectrum.

    Parameters
    ----------
    design : Filter, LinearPrediction, AdaptiveFilter or array_like
        An array has shape (taps,) or (taps, channels). In a dict of designs, the keys are labels.
    rate : float, optional
        The sampling rate in Hz. By default frequency is in cycles per sample.
    ax : Axes, optional

    Examples
    --------
    >>> response([0.5, 0.5], rate=8000).get_xlabel()
    'frequency (Hz)'
    """
    ax = _draw_curves(_collect_series(design, _compute_gains), rate, ax)
    designs = design.values() if isinstance(design, Mapping) else [design]
    note = "of the predictor's model, √J / A(f)" if all(map(is_model, designs)) else ""
    label_axes(ax, "Frequency response", _label_frequency(rate), "gain (dB)", note)
    return ax


def is_model(design: object) -> TypeGuard[_Model]:
    """Tell whether this is a predictor of the next sample, which describes its signal."""
    is_one_step = isinstance(design, Predictor) and design.horizon == 1
    return is_one_step or isinstance(design, LinearPrediction)


def draw_model_spectrum(
    model: _Model, channel: str | int | None, rate: float | None, ax: Axes | None
) -> Axes:
    """Draw the power spectral density of the signal that a predictor describes."""
    curves = _compute_model_gains(model)
    if channel is not None:
        names = model.columns if isinstance(model, Predictor) and model.columns else list(curves)
        [index] = find_columns(channel, names, "the predictor")
        curves = dict([list(curves.items())[index]])
    per_hertz = 0 if rate is None else 10 * np.log10(check_positive(rate, "rate"))
    ax = _draw_curves({text: (f, dB - per_hertz) for text, (f, dB) in curves.items()}, rate, ax)
    unit = "dB" if rate is None else "dB/Hz"
    note = f"of an autoregressive model of order {model.order}"
    label_axes(ax, "Spectrum", _label_frequency(rate), f"power density ({unit})", note)
    return ax


def _draw_curves(curves: dict[str, _Curve], rate: float | None, ax: Axes | None) -> Axes:
    """Draw decibels against frequency, which is given in cycles per sample."""
    scale = 1 if rate is None else check_positive(rate, "rate")
    ax = ensure_axes(ax, _choose_size(len(curves)))
    for number, (text, (cycles, decibels)) in enumerate(curves.items()):
        colour, dashes, _ = choose_style(number)
        ax.plot(cycles * scale, decibels, dashes, color=colour, linewidth=2.5, label=text)
    ax.grid(alpha=0.3)
    if len(curves) > 1 or any(_SHAPE_ONLY in text for text in curves):
        add_legend_below(ax)
    return ax


def _compute_gains(design: _OneDesign) -> dict[str, _Curve]:
    """Return the frequencies and the gain in dB of each channel of a design."""
    if is_model(design):
        return _compute_model_gains(design)
    curves = {}
    for text, values in _get_taps(design).items():
        half = max(512, 4 * len(values))  # eight points to each ripple
        bins = _list_bins(half, values)
        gain = np.abs(np.fft.fft(values, 2 * half))[bins]
        floor = _DEEPEST_NULL * (gain.max() or 1)
        curves[text] = bins / (2 * half), 20 * np.log10(np.maximum(gain, floor))
    return curves


def _compute_model_gains(model: _Model) -> dict[str, _Curve]:
    """Return the frequencies and the spectrum in dB of each channel, or of each frame."""
    names = _name_frames(model) if isinstance(model, LinearPrediction) else _name_channels(model)
    a = model.error_filter
    cycles = _list_bins(_MODEL_POINTS, a) / (2 * _MODEL_POINTS)
    if len(names) == 1 and not np.any(model.mse):
        # Pure tones leave no error, so their spectrum is 0 between its lines. 1 / |A|² shows those.
        [(cycles, decibels)] = _compute_gains(a.ravel()).values()
        return {_SHAPE_ONLY: (cycles, -decibels)}
    density = model.spectrum(cycles)
    if isinstance(model, Predictor) and len(names) > 1:
        density = density.diagonal(0, 1, 2).real.T
    with np.errstate(divide="ignore", invalid="ignore"):  # silence is −∞ dB, and is not drawn
        decibels = 10 * np.log10(density.reshape(len(names), -1))
    return {text: (cycles, row) for text, row in zip(names, decibels, strict=True)}


def _list_bins(half: int, values: Array) -> Array:
    """Return the FFT's bins up to half the rate: from 0 if ``values`` are real, else from −half."""
    return np.arange(-half if values.dtype.kind == "c" else 0, half + 1)


def _collect_series(
    design: _Designs, describe: Callable[[_OneDesign], dict[str, _Series]]
) -> dict[str, _Series]:
    """Return the labelled series of a design, or those of every design in a dict."""
    if not isinstance(design, Mapping):
        return describe(design)
    found = [(shorten_name(str(key)), describe(one)) for key, one in design.items()]
    return {
        key if len(parts) == 1 and part != _SHAPE_ONLY else f"{key}, {part}": series
        for key, parts in found
        for part, series in parts.items()
    }


def _get_taps(design: _OneDesign) -> dict[str, Array]:
    """Return the taps of each channel, each pair of channels or each frame, by their label."""
    if isinstance(design, LinearPrediction):
        rows = -design.error_filter.reshape(-1, design.order + 1)[:, 1:]
        return dict(zip(_name_frames(design), rows, strict=True))
    values = check_finite(getattr(design, "taps", design), "taps")
    if values.ndim == 1:
        return {"taps": values}
    names = _name_channels(design)
    if values.ndim == 3:  # a predictor of several channels
        pairs = np.ndindex(values.shape[1:])
        return {
            f"{names[i]} to {names[j].removeprefix('channel ')}": values[:, i, j] for i, j in pairs
        }
    return dict(zip(names, values.T, strict=True))


def _name_channels(design: _OneDesign) -> list[str]:
    """Return the names of the columns that a filter was fitted to, or else their numbers."""
    if isinstance(design, Filter) and design.columns:
        names = [shorten_name(name, 20) for name in design.columns]
        if len(set(names)) == len(names):
            return names
        return [f"{name} ({number})" for number, name in enumerate(names)]
    shape = check_finite(getattr(design, "taps", design), "taps").shape
    return [f"channel {number}" for number in range(max(shape[1:], default=1))]


def _name_frames(model: LinearPrediction) -> list[str]:
    """Return a label for each frame, and refuse more frames than a figure can tell apart."""
    count = np.size(model.mse)
    if count > _MOST_FRAMES:
        raise ValueError(
            f"there are {count:,} frames, and at most {_MOST_FRAMES} can be drawn; "
            "choose some, as in lpc(frames[:5], order)"
        )
    return [f"frame {number}" for number in range(count)]


def choose_style(number: int) -> tuple[str, str, str]:
    """Return a colour, dashes and a marker. When the colours repeat, the others do not."""
    repeats, colour = divmod(number, len(_COLOURS))
    dashes = _DASHES[(number + repeats) % len(_DASHES)]
    return _COLOURS[colour], dashes, _MARKERS[number % len(_MARKERS)]


def _choose_size(series: int) -> tuple[float, float]:
    """Return a figure's size in inches, with room for a legend of this many entries."""
    return 7.2, 4.4 + 0.15 * max(series - len(_DASHES), 0)


def _label_frequency(rate: float | None) -> str:
    return "frequency (cycles per sample)" if rate is None else "frequency (Hz)"
