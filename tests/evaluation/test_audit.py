import numpy as np

from tests.support import index_of_vectors


def test_wrong_labels_do_not_hide_in_a_small_indexs_own_whitening(tmp_path):
    random, true = np.random.default_rng(0), np.arange(62) % 4
    vectors = random.normal(size=64) * 2 + 0.5 * random.normal(size=(4, 64))[true] + 0.25 * random.normal(size=(62, 64))
    labels = np.where(np.arange(62) < 6, true ^ 1, true)
    found = index_of_vectors(tmp_path, vectors, labels).audit().doubtful_labels
    assert sorted(one.photo.source for one in found) == [f"vectors.parquet, row {row}" for row in range(1, 7)]
