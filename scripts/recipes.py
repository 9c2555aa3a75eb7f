"""Every shipped recipe on the composite test plots."""

import shutil

from common import HEAD_STRENGTH, Herbs, fit_head, parser, show, vectors_and_names

from retrieval import Index, evaluate
from retrieval.scoring.recipe import shipped_recipes

PAPERS = {
    "neuon-2022": "MA-MRR 0.608, their best ensemble",
    "neuon-2024-run1": "0.091 public",
    "neuon-2024-run3": "0.097 public",
    "neuon-2024-run4": "0.036 public",
    "neuon-2024-run7": "0.128 public",
    "neuon-2024-run9": "0.222 public",
    "neuon-2024-run10": "0.202 public",
    "neuon-2024-run12": "0.069 public",
    "neuon-2024-run13": "0.230 public, 0.213 private",
    "dsgt-2025": "0.344 private",
    "dsgt-2025-geo": "0.345 private",
    "dsgt-2025-priors": "0.348 private",
    "thorough-head": "0.401 public",
    "neighbours": "0.313 public",
    "head-and-knn": "0.411 public",
}


def idle_stages(recipe):
    """Stages that the herbs data gives nothing to work on."""
    steps = {step.method for step in recipe.select}
    lacks = {
        "coordinates": recipe.place or recipe.range_prior,
        "regions": recipe.cluster_prior,
        "visits": recipe.visits,
        "observations": recipe.tiles.ten_crop,
        "genera": steps & {"one-per-genus", "genus-filter"},
    }
    return ", ".join(name for name, is_needed in lacks.items() if is_needed)


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--ten-crop", action="store_true", help="embed the dictionary's photos ten times, as NEUON did"
    )
    options = arguments.parse_args()
    herbs = Herbs(options)
    plain = Index.open(shutil.copytree(herbs.index.path, herbs.fresh("trained")))
    if options.ten_crop:
        Index.build(path=plain.path, ten_crop=True)
    plain.train("triplet")
    plain.train("mlp")
    checkpoint = herbs.head_checkpoint(*fit_head(*vectors_and_names(plain), HEAD_STRENGTH))
    with_head = Index.build(path=shutil.copytree(plain.path, herbs.fresh("trained-head")), **checkpoint)
    photos, rows = herbs.photos("test"), []
    for name in shipped_recipes():
        recipe = plain.recipe(name)
        index = with_head if '"head"' in recipe.toml() else plain
        survey = index.query(photos, recipe=recipe)
        score = evaluate(survey, herbs.data / "test.csv")["f1_by_plot"]
        tiles = sum(photo.tile_count for photo in survey.plots) / len(photos)
        rows.append([f"`{name}`", f"{score:.3f}", f"{tiles:.0f}", PAPERS.get(name, ""), idle_stages(recipe)])
    headings = ["Recipe", "F1, composite plots", "Tiles a plot", "Published, not comparable"]
    show(rows, [*headings, "`herbs` lacks (tested on fixtures)"])


if __name__ == "__main__":
    main()
