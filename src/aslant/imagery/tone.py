"""From any pixel values to the 8 bits that a model takes: one rule for a whole scene."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aslant.arrays import Array, Bytes
from aslant.imagery.source import Pixels, Source, Window

_SAMPLE_PIXELS = 500_000
_ROWS_IN_CACHE = 8
_BLACK_PERCENTILE = 0.1
_NEARLY_BLACK = 0.2
_MID_TONE, _DARKEST_MID_TONE = 0.35, 0.1
_USUAL_GAMMA, _STRONGEST_GAMMA = 0.5, 0.25
_LOWEST_DATA = -9998.0  # anything lower is fill that nobody declared


@dataclass(frozen=True)
class Tone:
    """255 * ((value - black) / (white - black)) ** gamma, after the rule has made a value linear.

    The rules: "8-bit" changes nothing, "stretch" takes values as they are, "amplitude" takes the
    magnitude of complex ones, and "decibel" turns dB into amplitude.
    """

    rule: str = "8-bit"
    black: float = 0.0
    white: float = 255.0
    gamma: float = 1.0

    def apply(self, pixels: Pixels) -> Bytes:
        values = pixels.values
        if self.rule == "8-bit":
            return values
        result = np.empty(values.shape, np.uint8)
        convert = self._table.take if values.dtype == np.uint16 else self._curve
        for top in range(0, len(values), _ROWS_IN_CACHE):
            result[top : top + _ROWS_IN_CACHE] = convert(values[top : top + _ROWS_IN_CACHE])
        if pixels.valid is not None:
            result[~pixels.valid] = 0
        return result

    @cached_property
    def _table(self) -> Bytes:
        return self._curve(np.arange(1 << 16))

    def _curve(self, values: Array) -> Bytes:
        with np.errstate(over="ignore", invalid="ignore"):
            level = np.subtract(_linear(values, self.rule), self.black, dtype=np.float32)
            level *= np.float32(1 / (self.white - self.black))
        np.fmin(np.fmax(level, 0, out=level), 1, out=level)  # unlike clip, these drop NaN
        level **= np.float32(self.gamma)
        level *= 255
        return np.rint(level, out=level).astype(np.uint8)


def _linear(values: Array, rule: str) -> Array:
    if rule == "decibel":
        with np.errstate(over="ignore"):
            return np.exp(values * np.float32(math.log(10) / 20))
    return np.abs(values) if values.dtype.kind == "c" else values


def measure_tone(
    source: Source, windows: Sequence[Window], step: int = 1, tick: Callable[[], None] | None = None
) -> Tone:
    """The tone for the given windows of `source`, from one pass over all of them.

    A percentile of a sample would miss a few ships on open sea and burn them out. So white is the
    highest value that two neighbouring pixels reach, and the gamma then lifts the mid-tones.
    """
    if source.dtype == np.uint8:
        return Tone()
    total = sum(window.width * window.height for window in windows) / step**2
    stride = max(1, int(math.sqrt(total / _SAMPLE_PIXELS)))
    rule = "amplitude" if source.dtype.kind == "c" else "stretch"
    samples, peak = [np.empty(0, np.float32)], -math.inf
    for window in windows:
        pixels = source.read(window, step)
        samples.append(_data_or_nan(pixels, np.s_[::stride, ::stride], rule).ravel())
        peak = max(peak, _peak(pixels, rule))
        if tick:
            tick()
    sample = np.concatenate(samples)
    sample = sample[~np.isnan(sample)]
    if not len(sample):
        return Tone(rule)
    # Brightness is never mostly negative, except in decibels.
    if rule == "stretch" and (source.decibels or _looks_like_decibels(source, sample)):
        rule = "decibel"
        sample, peak = _linear(sample, rule), float(_linear(np.array(peak), rule))
    black = float(np.percentile(sample, _BLACK_PERCENTILE))
    white = peak if peak > black else float(sample.max())
    if 0 < black < _NEARLY_BLACK * white:
        black = 0.0  # so a picture that was only rescaled comes back as it was
    lit = sample[sample > black]
    if not len(lit):
        return Tone(rule, black, white if white > black else black + max(1, abs(black)))
    return Tone(rule, black, white, _gamma((float(np.median(lit)) - black) / (white - black)))


def _peak(pixels: Pixels, rule: str) -> float:
    """The highest value that a pixel and the one below it both reach."""
    values = _linear(pixels.values, rule)
    if len(values) < 2:
        return -math.inf
    # Sifting out fill is slow, so see first whether the highest pair is data as it stands.
    row, column, band = np.unravel_index(np.minimum(values[1:], values[:-1]).argmax(), values.shape)
    pair = _data_or_nan(pixels, np.s_[row : row + 2, column : column + 1], rule)[..., band]
    if not np.isnan(pair).any():
        return float(pair.min())
    data = _data_or_nan(pixels, np.s_[:, :], rule)
    return float(np.fmax.reduce(np.minimum(data[1:], data[:-1]), None, initial=-math.inf))


def _data_or_nan(whole: Pixels, part: tuple[slice, slice], rule: str) -> Array:
    pixels = Pixels(whole.values[part], None if whole.valid is None else whole.valid[part])
    with np.errstate(over="ignore"):
        values = _linear(pixels.values, rule).astype(np.float32)
    fill = ~(values >= _LOWEST_DATA) | (values > 1e30)
    if pixels.values.dtype.kind in "iu":  # saturated, or fill at the top of the range
        fill |= pixels.values == np.iinfo(pixels.values.dtype).max
    if pixels.valid is not None:
        fill |= ~pixels.valid[..., None]
    np.copyto(values, np.nan, where=fill)
    return values


def _looks_like_decibels(source: Source, sample: Array) -> bool:
    measured = sample[sample != 0]  # zeros are often undeclared fill
    return source.dtype.kind == "f" and len(measured) > 0 and -60 < np.median(measured) < -2


def _gamma(median: float) -> float:
    """Lifts the median toward a mid-tone as far as display gamma would, and further only if dim."""
    if median >= _MID_TONE:
        return 1.0
    usual = max(math.log(_MID_TONE) / math.log(median), _USUAL_GAMMA)
    return min(usual, max(math.log(_DARKEST_MID_TONE) / math.log(median), _STRONGEST_GAMMA))
