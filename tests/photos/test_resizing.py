from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from retrieval.photos.decode import Picture

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (150, 201, 3), np.uint8))
SPANS = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted).filter(lambda span: span[1] - span[0] > 0.01)


@given(SPANS, SPANS, st.integers(1, 300), st.sampled_from(["bilinear", "bicubic", "lanczos", "nearest"]))
def test_a_cut_is_pillows_but_for_rounding(across, down, size, resample):
    box = across[0] * 201, down[0] * 150, across[1] * 201, down[1] * 150
    expected = np.asarray(NOISE.resize((size, size), Image.Resampling[resample.upper()], box), int)
    assert abs(Picture(NOISE, 201, 150).cut(box, size, resample) - expected).max() <= 2


def test_a_whole_photo_is_averaged_as_pillow_does():
    ours = Picture(NOISE, 402, 300).resized((0, 0, 402, 300), (37, 29), "box")
    assert abs(np.asarray(ours, int) - NOISE.resize((37, 29), Image.Resampling.BOX)).max() <= 1


def test_threads_cut_from_one_large_photo():
    """Pillow keeps such a one in several blocks of memory."""
    large = NOISE.resize((2400, 2000))
    boxes = [(left, top, left + 800, top + 500) for left in (0, 800, 1600) for top in (0, 500, 1000, 1500)]
    with ThreadPoolExecutor(4) as pool:
        cuts = list(pool.map(partial(Picture(large, *large.size).cut, size=64), boxes))
    assert abs(np.array(cuts, int) - [np.asarray(large.resize((64, 64), box=box)) for box in boxes]).max() <= 2
