from types import SimpleNamespace

import numpy as np
import pytest

from retrieval.cover.naming import Layer
from retrieval.cover.regions import regions_of
from retrieval.tiling.lattice import Lattice


@pytest.mark.parametrize("species", [0, 3, 120])
def test_regions_keep_each_pixels_name_and_area(species):
    """With a patch for each pixel."""
    random, shape = np.random.default_rng(species), (90, 70)
    names, grounds = [f"S{number}" for number in range(species)], ["rock", "soil"]
    plants, ground = (random.dirichlet([0.3] * (len(own) + 1), shape).T.swapaxes(1, 2) for own in (names, grounds))
    is_plant, area = random.random(shape) < 0.7, random.random(shape) * (random.random(shape) < 0.9)
    surface = SimpleNamespace(lattice=Lattice(np.arange(71.0), np.arange(91.0), shape))
    plant_layers = [Layer(name, "marks", layer) for name, layer in zip(names, plants[1:], strict=True)]
    ground_layers = [Layer(name, "marks", layer) for name, layer in zip(grounds, ground[1:], strict=True)]

    regions, pixels = regions_of(
        SimpleNamespace(surface=surface, area=area, is_plant=is_plant, plants=plant_layers, grounds=ground_layers)
    )

    def likeliest(layers):
        """Unnamed only where that is likelier than all the names together."""
        return np.where(layers[0] < 0.5, np.r_[0 * layers[:1], layers[1:]].argmax(axis=0), 0)

    best = likeliest(plants)
    expected = np.where(is_plant, np.array(["plant", *names])[best], np.array(["ground", *grounds])[likeliest(ground)])
    mapped = [(one.names or ["plant" if one.is_plant else "ground"])[0] for one in regions]
    assert (np.array(["outside", *mapped])[pixels] == np.where(area > 0, expected, "outside")).all()
    exact = 100 * np.bincount(pixels.ravel(), area.ravel())[1:] / area.sum()
    assert [one.percent for one in regions] == pytest.approx(exact, abs=0.011)
    assert sum(one.percent for one in regions) == pytest.approx(100, abs=1e-9)
    if species == 3:
        named = is_plant & (area > 0) & (best > 0)
        seconds = np.array(["", *("".join(one.names[1:]) for one in regions)])[pixels]
        assert (seconds == np.array(names)[plants[1:].argsort(axis=0)[-2]])[named].all()
        assert (np.array([False, *(one.is_unsure for one in regions)])[pixels] == (plants.max(axis=0) < 2 / 3))[
            named
        ].all()
