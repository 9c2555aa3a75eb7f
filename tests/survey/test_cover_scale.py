import pytest

from retrieval import RetrievalError
from retrieval.decisions.cover_scale import SCALES, TypedCover


@pytest.mark.parametrize(
    ("scale", "typed", "name", "percent"),
    [
        ("braun-blanquet", " 2B", "2b", 20),
        ("braun-blanquet", "3.0", "3", 37.5),
        ("domin", "8", "8", 62.5),
        ("londo", "p2", ".2", 2),
        ("londo", "0,4", ".4", 4),
        ("londo", "1+", "1+", 12.5),
        ("londo", "2-", "2-", 17.5),
        ("londo", "9+", "9+", 92.5),
        ("londo", ".1r", ".1", 0.5),
        ("londo", "*4", ".4", 4),
        ("domin", "1", "1", 0.3),
        ("domin", "2", "2", 0.5),
        ("londo", "7", "7", 70),
        ("daubenmire", "5", "5", 85),
        ("dafor", "frequent", "F", 37.5),
    ],
)
def test_a_typed_class_is_the_middle_of_its_range(scale, typed, name, percent):
    assert TypedCover.of_class(typed, scale) == TypedCover(percent, name, scale)


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_a_class_is_that_of_its_own_percentage(scale):
    assert [scale.class_of(scale.classes[name]) for name in scale.bounds] == list(scale.bounds)
    assert scale.class_of(100) == list(scale.classes)[-1]


def test_a_class_of_one_scale_is_not_passed_off_as_anothers():
    assert [TypedCover.of_class("5", "domin").class_in(scale) for scale in ("domin", "braun-blanquet")] == ["5", "2"]
    assert TypedCover(**{"percent": 20, "cover_class": "2b"}).class_in("braun-blanquet") == "2b"
    with pytest.raises(RetrievalError, match="'7' is not a Daubenmire class: T, 1, 2"):
        TypedCover.of_class("7", "daubenmire")
