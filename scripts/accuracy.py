"""The figures of docs/accuracy.md on composite plots, for one model."""

from pathlib import Path

import numpy as np
from common import Herbs, fit_head, parser, show, vectors_and_names

from retrieval import Index, evaluate
from retrieval.base.arrays import softmax
from retrieval.evaluation.metrics import f1
from retrieval.evaluation.tune import best_column

SEEDS = range(10)
RARE_PHOTOS = 5
HEAD_STRENGTHS = (10, 100, 1000)
ADDED_TO_STRENGTH = 10
THRESHOLDS = np.concatenate([np.arange(0.02, 0.9, 0.02), 1 - np.geomspace(0.1, 1e-4, 30)])


def interval(numerators, denominators=None):
    """A ratio of sums, with its 95% bootstrap interval over the rows."""
    top = np.array(numerators, float)
    bottom = np.ones(len(top)) if denominators is None else np.array(denominators, float)
    draws = np.random.default_rng(0).integers(len(top), size=(2000, len(top)))
    low, high = np.percentile(top[draws].sum(axis=1) / np.maximum(bottom[draws].sum(axis=1), 1), [2.5, 97.5])
    return f"{top.sum() / bottom.sum():.3f} ({low:.2f} to {high:.2f})"


class Study(Herbs):
    def __init__(self, options):
        super().__init__(options)
        self.recipe, self.compared = options.recipe, options.compare
        self.plots = self.photos(options.plots)
        truth = self.truth(options.plots)
        self.true = [truth[photo.stem] for photo in self.plots]
        self.vectors, self.names = vectors_and_names(self.index)
        self.species, self.counts = np.unique(self.names, return_counts=True)

    def found(self, index, **options):
        return [set(plot.species) for plot in index.query(self.plots, recipe=self.recipe, **options).plots]

    def f1s(self, found):
        return np.array(list(map(f1, found, self.true)))

    def tallies(self, found, among):
        """For each plot: right, named and true, counting only the species `among`."""
        among, pairs = set(among), zip(found, self.true, strict=True)
        return np.array([[len(named & true & among), len(named & among), len(true & among)] for named, true in pairs])

    def tiles(self, photos):
        return [self.index.arrays(photo, recipe="thorough").vectors for photo in photos]

    def linear_head(self):
        """The head, and what it finds in 145 tiles, at the strength and threshold that do best on the tuning plots."""
        photos = self.photos("tune")
        truth, tiles, trials = self.truth("tune"), self.tiles(photos), []
        for strength in HEAD_STRENGTHS:
            head = fit_head(self.vectors, self.names, strength)
            pooled = zip(photos, (pooled_by(head, vectors) for vectors in tiles), strict=True)
            table = np.array([[f1(set(head[2][own >= at]), truth[p.stem]) for at in THRESHOLDS] for p, own in pooled])
            best = best_column(table)
            trials.append((table[:, best].mean(), strength, THRESHOLDS[best], head))
        _, strength, threshold, head = max(trials)
        return (
            head,
            strength,
            [set(head[2][pooled_by(head, vectors) >= threshold]) for vectors in self.tiles(self.plots)],
        )

    def recipes(self):
        return self.beside_each_other(self.index, "")

    def head(self):
        return self.beside_each_other(self.head_index, "-head")

    def beside_each_other(self, index, ending):
        first = None
        for recipe in self.compared:
            plots = index.query(self.plots, recipe=recipe).plots
            found, name = [set(plot.species) for plot in plots], f"`{recipe}{ending}`"
            right, named, true = self.tallies(found, self.species).T
            yield f"{name}: tiles a plot", f"{np.mean([plot.tile_count for plot in plots]):.1f}"
            yield f"{name}: F1", interval(self.f1s(found))
            yield f"{name}: precision", interval(right, named)
            yield f"{name}: recall", interval(right, true)
            if first is not None:
                yield f"{name}: F1 less that of the first", interval(self.f1s(found) - first)
            first = self.f1s(found) if first is None else first

    def rare_species(self, found):
        return interval(*self.tallies(found, self.species[self.counts <= RARE_PHOTOS]).T[[0, 2]])

    def harder(self):
        yield "F1 with `others` added", interval(self.f1s(self.found(self.with_others)))
        yield "Recall of the rare species", self.rare_species(self.found(self.index))

    def linear(self):
        head, strength, by_head = self.linear_head()
        top1 = evaluate(self.index.identify(self.data / "heldout"), self.data / "heldout")
        right = round(top1["top1"] * top1["photos"])
        vectors, names = vectors_and_names(self.built("heldout"))
        yield f"F1 of a trained linear head (C = {strength})", interval(self.f1s(by_head))
        yield "Lead over that head", interval(self.f1s(self.found(self.index)) - self.f1s(by_head))
        yield "The linear head's recall of the rare species", self.rare_species(by_head)
        yield "Top-1 on `heldout`", interval(np.arange(top1["photos"]) < right)
        yield "The linear head's top-1", interval(head[2][(vectors @ head[0].T + head[1]).argmax(axis=1)] == names)

    def small_indexes(self):
        for size in (1, 10):
            total = 0
            for seed in SEEDS:
                chosen = np.random.default_rng(seed).choice(self.species, size, replace=False)
                rows = np.isin(self.names, chosen)
                total = total + self.tallies(self.found(self.index_of(self.vectors[rows], self.names[rows])), chosen)
            yield f"Index of {size} species: precision", interval(total[:, 0], total[:, 1])
            yield f"Index of {size} species: recall", interval(total[:, 0], total[:, 2])

    def few_photos(self, random, chosen, count):
        return np.concatenate([random.permutation(np.flatnonzero(self.names == name))[:count] for name in chosen])

    def added_to_a_head(self):
        vectors, names = vectors_and_names(self.built("heldout"))
        losses, added_top1 = [], []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            added = random.choice(self.species[self.counts >= 5], 12, replace=False)
            rows, is_old = ~np.isin(self.names, added), ~np.isin(names, added)
            head = fit_head(self.vectors[rows], self.names[rows], ADDED_TO_STRENGTH)
            index = Index.build(path=self.fresh("head"), **self.head_checkpoint(*head))
            before = first_choices(index, vectors) == names
            rows = self.few_photos(random, added, 5)
            index.add(self.parquet(self.vectors[rows], self.names[rows]))
            after = first_choices(index, vectors) == names
            losses.append(before[is_old].mean() - after[is_old].mean())
            added_top1.append(after[~is_old].mean())
        yield "Head of 47 species, 12 added: top-1 that the 47 lose", interval(losses)
        yield "Head of 47 species, 12 added: top-1 of the 12", interval(added_top1)

    def checklists(self):
        (path := self.work / "checklist.txt").write_text("\n".join(self.species))
        yield "With `others`, checklist of the 59: F1", interval(self.f1s(self.found(self.with_others, checklist=path)))
        total = 0
        for seed in SEEDS:
            chosen = np.random.default_rng(seed).choice(self.species, 10, replace=False)
            path.write_text("\n".join(chosen))
            total = total + self.tallies(self.found(self.with_others, checklist=path), chosen)
        yield "With `others`, checklist of 10: precision", interval(total[:, 0], total[:, 1])

    def agreements(self):
        routed, exact = self.found(self.with_others), self.found(self.with_others, exact=True)
        shared, either = (sum(map(len, map(join, routed, exact))) for join in (set.intersection, set.union))
        yield "With `others`: selections that routed and exact search share", f"{shared} of {either}"
        late = np.isin(self.names, np.random.default_rng(0).choice(self.species, 10, replace=False))
        grown = self.index_of(self.vectors[~late], self.names[~late])
        grown.add(self.parquet(self.vectors[late], self.names[late]))
        same = sum(map(set.__eq__, self.found(grown), self.found(self.index)))
        yield "Plots with the same species when 10 are added later", f"{same} of {len(self.plots)}"

    def audits(self):
        references, caught, listed = self.index.search_index.plain, [], []
        likeness = references.prototype_cosines(references.transform(references.sums)) - 2 * np.eye(len(self.species))
        for seed in SEEDS:
            changed = np.random.default_rng(seed).choice(len(self.names), round(0.05 * len(self.names)), replace=False)
            names = self.names.copy()
            names[changed] = self.species[likeness.argmax(axis=1)[self.index.search_index.row_columns[changed]]]
            doubted = self.index_of(self.vectors, names).audit().doubtful_labels
            rows = [int(item.photo.source.rpartition(" ")[2]) - 1 for item in doubted]
            caught.append(np.isin(changed, rows).mean())
            listed.append(len(rows))
        yield f"`audit`: share of {len(changed)} changed labels found", interval(caught)
        yield "`audit`: length of its list", f"{min(listed)} to {max(listed)}"

    def recall_by_photos(self, path):
        import matplotlib.pyplot as plt

        counts, recalls, plenty = [1, 2, 3, 5, 10, 20], [], self.species[self.counts >= 20]
        for count in counts:
            total = 0
            # Each species is cut down in one of three turns, while the rest keep all their photos.
            for turn in range(3):
                cut = self.few_photos(np.random.default_rng(turn), plenty[turn::3], count)
                rows = np.concatenate([cut, np.flatnonzero(~np.isin(self.names, plenty[turn::3]))])
                total = total + self.tallies(
                    self.found(self.index_of(self.vectors[rows], self.names[rows])), plenty[turn::3]
                )
            recalls.append(total[:, 0].sum() / total[:, 2].sum())
        plt.rcParams["svg.fonttype"] = "none"
        figure, axes = plt.subplots(figsize=(5.5, 3.2), layout="constrained")
        axes.semilogx(counts, recalls, "o-", color="#22603a")
        for count, recall in zip(counts, recalls, strict=True):
            axes.annotate(f"{recall:.2f}", (count, recall), xytext=(0, 7), textcoords="offset points", ha="center")
        axes.set(xlabel="Reference photos of the species", ylabel="Recall on composite plots", ylim=(0, 1))
        axes.set_xticks(counts, map(str, counts))
        axes.minorticks_off()
        axes.set_title(f"{len(plenty)} species, {self.model_name}")
        figure.savefig(path, metadata={"Date": None})


def pooled_by(head, vectors):
    return softmax(vectors @ head[0].T + head[1]).max(axis=0)


def first_choices(index, vectors):
    names = np.array([one.name for one in index.search_index.species])
    return names[index.recipe().score(index.search_index, vectors).argmax(axis=1)]


PARTS = [
    "recipes",
    "head",
    "harder",
    "small_indexes",
    "linear",
    "added_to_a_head",
    "checklists",
    "agreements",
    "audits",
]

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--plots", default="test", help="test, tune, or a folder from compose_plots.py")
    arguments.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    arguments.add_argument("--recipe", default="default", help="for all parts but the first two")
    arguments.add_argument("--compare", nargs="+", default=["thorough", "default", "fast"], help="for the first two")
    arguments.add_argument("--curve", metavar="FILE.svg", help="also draw recall against the number of photos")
    options = arguments.parse_args()
    study = Study(options)
    show([row for part in options.parts for row in getattr(study, part)()], [Path(options.plots).name, options.model])
    if options.curve:
        study.recall_by_photos(options.curve)
