import hashlib
import io
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image

from retrieval.base.errors import PhotoError
from retrieval.photos.decode import decode
from retrieval.photos.identity import picture_identity
from tests.photos.encoding import encoded, tiff
from tests.support import POA, POPPY, plot_image

PHOTO = plot_image(POA, POPPY, size=(160, 128))
RAMP = Image.fromarray((np.arange(32 * 32 * 3) % 251).astype(np.uint8).reshape(32, 32, 3))
FORMS = ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"]


def geotag(orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "A botanist", orientation
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (45, 30, 0), 3: "E", 4: (6, 15, 0)})
    return exif.tobytes()


@pytest.mark.parametrize("form", FORMS)
def test_metadata_makes_no_difference_and_pixels_do(form):
    plain = encoded(PHOTO, form)
    for orientation in (1, 6):
        tagged = encoded(PHOTO, form, exif=geotag(orientation), xmp=b"<x:xmpmeta>five stars</x:xmpmeta>")
        assert tagged != plain and picture_identity(tagged) == picture_identity(plain)
    retouched = PHOTO.copy()
    retouched.paste("white", (150, 120, 158, 128))
    assert picture_identity(encoded(retouched, form)) != picture_identity(plain)


def test_a_phones_grid_of_tiles_is_known_by_every_tile_and_not_by_its_thumbnail(monkeypatch):
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 64)
    plain = encoded(PHOTO, "HEIF")
    assert b"grid" in plain
    assert picture_identity(encoded(PHOTO, "HEIF", exif=geotag())) == picture_identity(plain)
    last_tile = PHOTO.copy()
    last_tile.paste("white", (150, 120, 158, 128))
    assert picture_identity(encoded(last_tile, "HEIF")) != picture_identity(plain)
    monkeypatch.undo()
    assert picture_identity(encoded(PHOTO, "HEIF", thumbnails=[64])) == picture_identity(encoded(PHOTO, "HEIF"))


def test_a_jpegs_comment_and_trailing_film_make_no_difference():
    assert picture_identity(encoded(PHOTO, "JPEG", comment="plot 4") + b"a film") == picture_identity(
        encoded(PHOTO, "JPEG")
    )


def test_lossless_files_may_be_packed_again():
    assert picture_identity(encoded(PHOTO, "PNG", compress_level=1)) == picture_identity(encoded(PHOTO, "PNG"))
    deep = np.asarray(PHOTO).astype(np.uint16)
    packed = io.BytesIO()
    tifffile.imwrite(packed, deep, compression="lzw", byteorder=">", tile=(32, 32))
    assert picture_identity(packed.getvalue()) == picture_identity(tiff(deep)) != picture_identity(tiff(deep + 1))


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", "packbits"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("CMYK", "tiff_lzw"), ("LA", "tiff_lzw")],
)
def test_every_kind_of_tiff_has_one(mode, compression):
    one, other = (encoded(image.convert(mode), "TIFF", compression=compression) for image in (PHOTO, PHOTO.rotate(180)))
    assert picture_identity(one) != picture_identity(other)
    assert decode(one, 16).width == PHOTO.width


def test_what_is_no_photo_has_no_identity():
    with pytest.raises(PhotoError):
        picture_identity(b"notes")


def test_stored_values_never_change():
    jpeg = Path(__file__).parents[1] / "fixtures" / "0.2" / "photos" / "a.jpg"
    assert picture_identity(jpeg.read_bytes()).hex() == "714cb78af68b64be474807bcd06de832"
    assert picture_identity(encoded(RAMP, "PNG")).hex() == "ba07636406924c528f5bd777275c81a1"
    assert picture_identity(encoded(RAMP, "TIFF")).hex() == "325ba1010af6c316c6da382c1eb87552"
    # Encoders differ, so these two are checked against where the coded picture lies in a plain file.
    webp, heic = encoded(RAMP, "WEBP"), encoded(RAMP, "HEIF")
    chunk = webp[12 : 20 + int.from_bytes(webp[16:20], "little")]
    assert picture_identity(webp) == hashlib.sha256(chunk).digest()[:16]
    assert picture_identity(heic) == hashlib.sha256(heic.partition(b"mdat")[2]).digest()[:16]
