"""A small map with its colour bar, as a PNG. It takes a hundredth of the time of a figure."""

import functools
import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dmfp_core.numerics.arrays import Bools, Floats

VALUE = (40, 30, 110), (40, 110, 145), (55, 180, 120), (250, 230, 50)
DOUBT = (15, 10, 40), (125, 35, 125), (235, 95, 90), (252, 240, 175)
VISITS = (245, 245, 170), (150, 210, 130), (45, 145, 80), (0, 65, 40)
_SHADES, _WHITE, _WALL, _INK = 253, 253, 254, 255
_WIDTH, _LINE = 240, 14
_font = functools.cache(ImageFont.load_default_imagefont)


def heat_map(
    values: Floats, walls: Bools, colours: tuple[tuple[int, ...], ...], title: str, log: bool
) -> bytes:
    """A cell whose value is NaN stays white. With `log`, the colours go by ratios."""
    known, scaled = np.isfinite(values), values
    if log and (most := values[known].max()) > 0:
        scaled = np.log(np.maximum(values, 1e-6 * most))
    low, high = scaled[known].min(), scaled[known].max()
    is_flat = high - low <= 1e-9 * max(abs(low), abs(high))
    shade = np.where(known, 0.5 if is_flat else (scaled - low) / (high - low), 0)
    cells = np.where(known, (shade * (_SHADES - 1)).round(), np.where(walls, _WALL, _WHITE))
    pixels = max(_WIDTH // max(values.shape), 1)
    cells = cells.astype(np.uint8).repeat(pixels, axis=0).repeat(pixels, axis=1)
    (height, width), across = cells.shape, max(cells.shape[1], _WIDTH)
    canvas = np.full((height + 3 * _LINE, across), _WHITE, np.uint8)
    canvas[_LINE : _LINE + height, (across - width) // 2 :][:, :width] = cells
    canvas[height + _LINE + 5 : height + 2 * _LINE] = np.arange(across) * _SHADES // across
    image = Image.fromarray(canvas)
    image.putpalette(_palette(colours))
    pen, (left, right) = ImageDraw.Draw(image), (f"{f(values[known]):.3g}" for f in (min, max))
    pen.text((1, 1), title.encode("ascii", "replace").decode(), _INK, _font())
    pen.text((1, height + 2 * _LINE + 1), left, _INK, _font())
    pen.text((across - 1 - _font().getlength(right), height + 2 * _LINE + 1), right, _INK, _font())
    image.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()


@functools.cache
def _palette(colours: tuple[tuple[int, ...], ...]) -> bytes:
    at = np.linspace(0, len(colours) - 1, _SHADES)
    ramp = np.transpose([np.interp(at, range(len(x)), x) for x in np.transpose(colours)])
    return np.vstack([ramp, [255] * 3, [170] * 3, [0] * 3]).astype(np.uint8).tobytes()
