"""COCO's run-length masks, which count pixels down each column, alternately outside the mask and inside it."""

from collections.abc import Sequence

import numpy as np

from retrieval.photos.decode import Box

LEAST_FILL = 0.5  # of its box, for a shape to be taken as that box
_MOST_PIXELS = 500_000_000
_SIDE_SEARCHED = 512  # a larger mask is thinned to this, to find a point well inside it


def box_of_mask(counts: str | Sequence[int], height: int, width: int) -> Box | None:
    """Its box, or its innermost point where that box would be mostly other plants. None if it is empty or damaged."""
    runs = _unpacked(counts) if isinstance(counts, str) else list(counts)
    if min(height, width, *runs) < 0 or not 0 < sum(runs) == height * width <= _MOST_PIXELS:
        return None
    mask = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height)
    columns, rows = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(columns):
        return None
    left, top, right, bottom = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
    inside = mask[left:right, top:bottom]
    if inside.mean() > LEAST_FILL:
        return left, top, right, bottom
    from scipy.ndimage import distance_transform_edt

    step = max(inside.shape) // _SIDE_SEARCHED + 1
    step = step if inside[::step, ::step].any() else 1
    depths = distance_transform_edt(np.pad(inside[::step, ::step], 1))[1:-1, 1:-1]
    across, down = np.unravel_index(depths.argmax(), depths.shape)
    x, y = left + step * int(across), top + step * int(down)
    return x, y, x, y


def _unpacked(text: str) -> list[int]:
    """Each run is a signed number in groups of five bits, lowest first, with a sixth bit for "more follows".

    A group is written as the character that many after "0". From the fourth on, a run is given as its difference
    from the run before last.
    """
    runs: list[int] = []
    number = bits = 0
    for character in text:
        has_more, group = divmod(ord(character) - ord("0"), 32)
        number += group << bits
        bits += 5
        if not has_more:
            signed = number - (1 << bits) if group >= 16 else number
            runs.append(signed + runs[-2] if len(runs) > 2 else signed)
            number = bits = 0
    return runs
