"""The split, the batches, the augmentations and the losses, each against a plain calculation."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from retrieval.base.arrays import softmax, unit
from retrieval.photos.decode import Picture
from retrieval.training.backbone.augment import augmented, random_box
from retrieval.training.backbone.batches import Batches
from retrieval.training.backbone.learner import blocks_of
from retrieval.training.backbone.objectives import TaxonomyObjective, Triplet
from retrieval.training.backbone.record import TrainedTaxon
from retrieval.training.backbone.settings import TrainingSettings
from retrieval.training.backbone.split import held_out


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 40)), min_size=1, max_size=150), st.integers(0, 9))
def test_no_observation_is_parted_and_every_species_is_trained(photos, seed):
    species, observations = np.array(photos).T
    held = held_out(species, observations.tolist(), seed)
    assert set(observations[held]).isdisjoint(observations[~held])
    assert set(species[~held]) == set(species)


def test_a_tenth_is_held_out_up_to_a_limit():
    species = np.repeat([0, 1, 2], [5, 40, 500])
    assert np.bincount(species[held_out(species, range(len(species)), 0)]).tolist() == [0, 4, 10]


def batches_of(objective, counts, composites=0):
    labels = np.repeat(np.arange(len(counts)), counts)
    photos = SimpleNamespace(labels=labels, is_held_out=np.arange(len(labels)) % 10 == 9)
    return photos, Batches(photos, TrainingSettings(objective, 1, 8, 1e-3, 1, composites, 0, 32))


def test_batches_are_balanced_and_never_show_a_validation_photo():
    photos, batches = batches_of("taxonomy", [1000, 50, 10], composites=10)
    shown = [one.photos for step in range(400) for one in batches(step)]
    numbers = np.concatenate(shown)
    assert not photos.is_held_out[numbers].any()
    assert np.bincount(photos.labels[numbers]) / len(numbers) == pytest.approx(np.array([50, 45, 9]) / 104, abs=0.03)
    assert np.mean([len(group) > 1 for group in shown]) == pytest.approx(30 / 134, abs=0.03)
    assert {len(group) for group in shown} == {1, 2, 3, 4}


def test_a_batch_of_triplets_has_two_photos_of_each_species():
    photos, batches = batches_of("triplet", [20, 20, 20, 20, 1])
    for step in range(50):
        assert list(Counter(photos.labels[one.photos[0]] for one in batches(step)).values()) == [2, 2, 2, 2]


@given(st.integers(16, 4000), st.integers(16, 4000), st.integers(0, 99))
def test_a_random_crop_lies_inside_its_photo(width, height, seed):
    left, top, right, bottom = random_box(width, height, np.random.default_rng(seed))
    assert 0 <= left < right <= width + 1e-9 and 0 <= top < bottom <= height + 1e-9


def test_augmentation_flips_both_ways_and_shifts_colour_a_little():
    y, x = np.mgrid[:64, :64]
    ramps = Picture(Image.fromarray(np.dstack([60 + 2 * x, 60 + 2 * y, 0 * x + 20]).astype(np.uint8)), 64, 64)
    images = [augmented(ramps, 32, np.random.default_rng(seed)).astype(int) for seed in range(30)]
    directions = {(one[16, -1, 0] > one[16, 0, 0], one[-1, 16, 1] > one[0, 16, 1]) for one in images}
    assert len(directions) == 4
    green = Picture(Image.new("RGB", (64, 64), (60, 160, 60)), 64, 64)
    colours = np.array([augmented(green, 32, np.random.default_rng(seed))[0, 0] for seed in range(30)], int)
    assert (colours.argmax(axis=1) == 1).all() and np.ptp(colours[:, 1]) > 30 and np.ptp(np.diff(colours[:, ::2])) > 10


def test_the_triplet_loss_is_the_mean_over_semi_hard_triplets():
    torch.manual_seed(0)
    objective, features, species = Triplet(6), torch.randn(12, 6), np.arange(12) % 3
    vectors = unit(objective.vectors(features).detach().numpy())
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2) ** 2
    gaps = [
        distances[anchor, negative] - distances[anchor, positive]
        for anchor, positive, negative in np.ndindex(12, 12, 12)
        if anchor != positive and species[anchor] == species[positive] != species[negative]
    ]
    wanted = np.mean([0.2 - gap for gap in gaps if 0 < gap <= 0.2])
    assert objective(features, torch.from_numpy(species)[:, None]).item() == pytest.approx(wanted, rel=1e-3)


def test_a_composite_shares_its_label_and_a_missing_rank_adds_nothing():
    names = [("Poa annua", "Poa"), ("Poa trivialis", "Poa"), ("Viola odorata", "Viola"), ("clover", "")]
    taxa = [TrainedTaxon(name=name, id="", genus=genus, family="", background=False) for name, genus in names]
    objective, features = (
        TaxonomyObjective(5, taxa).eval(),
        torch.randn(2, 5, generator=torch.Generator().manual_seed(0)),
    )
    targets = {"species": np.array([[1, 1, 1, 0], [0, 0, 0, 3]]) / 3, "genus": np.array([[2, 1], [0, 0]]) / 3}
    assert list(objective.heads) == list(targets)
    losses = []
    for rank, head in objective.heads.items():
        torch.nn.init.normal_(head.weight)
        smoothed = 0.9 * targets[rank] + 0.1 * targets[rank].mean(axis=1, keepdims=True)
        losses.append(-(smoothed * np.log(softmax(head(features).detach().numpy()))).sum() / 2)
    loss = objective(features, torch.tensor([[0, 1, 2, -1], [3, -1, -1, -1]]))
    assert loss.item() == pytest.approx(np.mean(losses), rel=1e-3)


@pytest.mark.parametrize(
    ("architecture", "last"), [("resnet18", "layer4.1."), ("test_vit", "blocks.5."), ("test_convnext", "stages.3.")]
)
def test_every_parameter_is_in_one_block_and_the_last_is_a_real_one(architecture, last):
    with torch.device("meta"):
        module = timm.create_model(architecture, num_classes=0)
    blocks = blocks_of(module)
    assert sorted(name for block in blocks for name in block) == sorted(dict(module.named_parameters()))
    assert any(name.startswith(last) for name in blocks[-1])
