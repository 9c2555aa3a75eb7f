import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from retrieval.base.errors import PhotoError
from retrieval.photos.decode import decode
from tests.photos.encoding import difference, encoded
from tests.support import GENTIAN, POA, POPPY, plot_image, save

UPRIGHT = plot_image(POA, POPPY, GENTIAN, size=(320, 240))
TURNS = Image.Transpose
STORED_AS = {2: TURNS.FLIP_LEFT_RIGHT, 3: TURNS.ROTATE_180, 4: TURNS.FLIP_TOP_BOTTOM, 5: TURNS.TRANSPOSE}
STORED_AS |= {6: TURNS.ROTATE_90, 7: TURNS.TRANSVERSE, 8: TURNS.ROTATE_270}


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_orientation(form, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert difference(encoded(UPRIGHT.transpose(STORED_AS[orientation]), form, exif=exif.tobytes()), UPRIGHT) < 12


def test_a_turned_photo_gives_the_same_species_and_boxes(index, tmp_path):
    save(UPRIGHT, tmp_path / "plots" / "1.png")
    for orientation, turn in STORED_AS.items():
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        save(UPRIGHT.transpose(turn), tmp_path / "plots" / f"{orientation}.png", exif=exif)
    upright, *turned = index.query(tmp_path / "plots", recipe="fast").plots
    assert set(upright.species) == {POA, POPPY, GENTIAN}
    assert [plot.findings for plot in turned] == [upright.findings] * 7


@pytest.mark.parametrize(
    ("mode", "form"),
    [("CMYK", "JPEG"), ("P", "PNG"), ("RGBA", "PNG"), ("RGB", "HEIF"), ("RGB", "WEBP"), ("RGB", "TIFF")],
)
def test_modes_and_formats_read_like_rgb(mode, form):
    assert difference(encoded(UPRIGHT.convert(mode), form), UPRIGHT) < 12


def test_mpo():
    assert difference(encoded(UPRIGHT, "MPO", save_all=True, append_images=[ImageOps.invert(UPRIGHT)]), UPRIGHT) < 12


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
def test_grey_and_16_bit_are_rescaled(form):
    grey = UPRIGHT.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert difference(encoded(grey, form), grey.convert("RGB")) < 4
    assert difference(encoded(deep, form), grey.convert("RGB")) < 4


def test_broken_files_say_why():
    whole = encoded(UPRIGHT, "JPEG")
    for content, reason in [(whole[: len(whole) // 2], "cut short"), (b"", "empty"), (b"hello", "not a photo")]:
        with pytest.raises(PhotoError, match=reason):
            decode(content, 64)


def test_200_megapixels_are_decoded_small():
    photo = decode(encoded(Image.new("L", (16320, 12240), 90), "JPEG"), 1000)
    assert (photo.width, photo.image.width) == (16320, 2040)
    assert photo.cut((0, 0, 16320, 12240), 2).tolist() == [[[90] * 3] * 2] * 2


@pytest.mark.parametrize("side", [18_000, 60_000])
def test_past_the_limit_only_the_header_is_read(side):
    content = bytearray(encoded(Image.new("L", (20, 20)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(PhotoError, match="300 megapixels"):
        decode(bytes(content), 64)


@pytest.mark.parametrize(
    ("space", "rule", "stored", "seen"),
    [
        (65535, "R03", (144, 255, 60), (0, 255, 0)),
        (65535, "R03", (200, 100, 50), (227, 100, 42)),
        (65535, "R98", (200, 100, 50), (200, 100, 50)),
        (1, "R03", (200, 100, 50), (200, 100, 50)),
    ],
)
def test_adobe_rgb_that_only_exif_names(space, rule, stored, seen):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: space, 0xA005: {1: rule}}
    content = encoded(Image.new("RGB", (32, 32), stored), "PNG", exif=exif.tobytes())
    assert decode(content, 32).image.getpixel((0, 0)) == pytest.approx(seen, abs=8)
