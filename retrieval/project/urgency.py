"""Which photos to score first after a decision, so that most changes of species show within a moment."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, zip_longest

from retrieval.base.errors import RetrievalError
from retrieval.decisions.file import Entry
from retrieval.decisions.kinds import Answered, Marked
from retrieval.project.project import Project
from retrieval.questions.candidates import threshold_of, uncertainty
from retrieval.results.photo import Photo

_FEW = 100  # photos, which are all scored in a moment
_LIKEST = 60
_OTHER_SPECIES = 8  # the exponent that leaves only the closest calls among species that the decision was not about


def likeliest_to_change(project: Project, ids: Sequence[str]) -> list[str]:
    """The same photos, in turn those that are most like the latest mark and those with a score near the threshold."""
    if len(ids) <= _FEW:
        return list(ids)
    with project.files.lock:
        photos = list(map(project.files.photo, ids))
        log, threshold = project.files.reviews.log, threshold_of(project.files.survey.checked_recipe())
        latest = [(photo, entry) for photo in photos for entry in log.of(photo) if entry.clock == log.clock]
    names = {entry.decision.name for _, entry in latest}
    names |= {entry.decision.guess for _, entry in latest if isinstance(entry.decision, Answered)}

    def closeness(photo: Photo) -> float:
        return max(
            (
                uncertainty(finding.score, threshold) ** (1 if finding.name in names else _OTHER_SPECIES)
                for finding in (*photo.findings, *photo.unsure)
            ),
            default=0,
        )

    closest = [photo.quadrat_id for photo in sorted(photos, key=closeness, reverse=True)]
    decided_on = (photo.quadrat_id for photo, _ in latest)
    in_turn = chain.from_iterable(zip_longest(_likest(project, latest), closest))
    wanted = set(ids)
    return [id for id in dict.fromkeys(chain(decided_on, in_turn)) if id in wanted]


def _likest(project: Project, latest: Sequence[tuple[Photo, Entry]]) -> list[str]:
    for photo, entry in latest:
        if isinstance(mark := entry.decision, Marked) and mark.box:
            with suppress(RetrievalError):
                box = photo.upright.box(mark.box, mark.turn)
                return [place.photo for place in project.similar(photo.quadrat_id, box, _LIKEST, one_per_photo=True)]
    return []
