import numpy as np
import pytest

from retrieval.questions.completeness import estimate_unmet


def test_the_estimate_is_that_of_chao_and_lin_on_a_worked_example():
    # Four species are in one photo and one is in two. Two of the last ten answers were new records.
    records = [("a", "common"), ("b", "common"), ("a", "first"), ("a", "second"), *[None] * 24]
    records += [("c", "third"), ("c", "fourth")]
    share_left = 2.5 / 11
    expected = 4**2 / (2 * 2 + 4 * (1 - share_left) / share_left)
    assert estimate_unmet(records, set(records) - {None}) == pytest.approx(expected)
    assert estimate_unmet(records[:10], set(records[:4])) is None


def test_it_falls_to_nothing_once_the_answers_stop_finding_anything_however_many_species_are_rare():
    records = [(f"photo {number}", f"species {number}") for number in range(30)]
    estimates = [estimate_unmet([*records, *[None] * idle], set(records)) for idle in (0, 10, 100)]
    assert estimates[0] > 30 and estimates[2] < 1 and all(np.diff(estimates) < 0)
