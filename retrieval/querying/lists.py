"""What teaches how readily to report each species: the lists of finished photos and of the field, and answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import PhotoError
from retrieval.decisions.review import Reviews
from retrieval.inputs.names import genus_of
from retrieval.querying.ensemble import Ensemble
from retrieval.recognition.offsets import Outcome, SpeciesList
from retrieval.results.photo import Photo
from retrieval.results.visits import Visit

_MISS_RATE = 1 / 3  # how often a species that is there is not at its best place


def species_lists(
    visits: Sequence[Visit], reviews: Reviews, ensemble: Ensemble, count: int, scores: Callable[[Photo], Floats]
) -> Iterator[SpeciesList]:
    """The latest `count`. A visit's field list takes the place of its photos' own."""
    given: list[tuple[int, str, list[Photo], list[str]]] = []
    for visit in visits:
        visit_reviews = [reviews[photo] for photo in visit.photos if photo in reviews]
        if in_field := [review.field_list for review in visit_reviews if review.field_list]:
            given.append((in_field[0].clock, visit.id, visit.photos, in_field[0].names))
        else:
            given += [
                (said.clock, visit.id, [review.latest], said.names)
                for review in visit_reviews
                if (said := review.finished_list)
            ]
    for _, id, photos, names in sorted(given, key=lambda entry: entry[:2])[-count:]:
        is_present = np.zeros(len(ensemble.species), bool)
        is_present[ensemble.columns_of(names)] = True
        # A plant that was named only to its genus may be any species of it.
        genera = {genus_of(name) for name in names if name.endswith(" sp.")}
        is_open = np.isin(ensemble.genera, [at for at, genus in enumerate(ensemble.genus_names) if genus in genera])
        with suppress(PhotoError):  # out of reach, and not in the cache
            pooled = np.max(list(map(scores, photos)), axis=0)
            yield SpeciesList(id, pooled, is_present, ensemble.is_plant & (is_present | ~is_open))


def answered_guesses(
    visits: Sequence[Visit], reviews: Reviews, ensemble: Ensemble, column_of: Callable[[str], int | None]
) -> list[Outcome]:
    """A guess that is wrong at its best place in a photo is evidence that the species is absent, but no proof.

    Only species with reference photos count. The scores of the others move so much with each mark that an earlier
    score says little about today's.
    """
    outcomes = []
    for visit in visits:
        for review in (reviews[photo] for photo in visit.photos if photo in reviews):
            if review.finished_list or review.field_list:
                continue  # its list says the same
            present = {verdict.name for verdict in review.present}
            for answer in review.answers:
                column = column_of(answer.guess) if ensemble.has_photos_of(answer.guess) else None
                if answer.mark and answer.score is not None and column is not None:
                    outcomes.append(Outcome(visit.id, column, answer.score, answer.guess in present, _MISS_RATE))
    return outcomes
