"""Questions about the gains and losses between a plot's visits that nobody has confirmed."""

from collections.abc import Iterator, Mapping, Sequence

from retrieval.base.garbage import collector_paused
from retrieval.decisions.review import Review, Reviews
from retrieval.estimation.inventory import inventories
from retrieval.estimation.turnover import GainOrLoss, revisits
from retrieval.questions.candidates import Candidate, Candidates, Prospect
from retrieval.results.photo import Photo

_OUTDATING_SHARE = 0.02  # of the photos that may change before the visits are compared again, which is slow


class ChangeQuestions:
    def __init__(self) -> None:
        self.earlier_photos: dict[str, list[Photo]] = {}  # by photo, those of the visit that it is compared with
        self._doubtful: list[tuple[GainOrLoss, str]] = []  # with the index's name for the species
        self._compared: list[Review] = []

    def catch_up(self, photos: Sequence[Photo], reviews: Reviews) -> None:
        dated = [photo for photo in photos if photo.plot and photo.date]
        now = [reviews[photo] for photo in dated]
        changed = len(now) - sum(review is before for review, before in zip(now, self._compared, strict=False))
        if changed <= _OUTDATING_SHARE * len(now):
            return
        with collector_paused():
            compared = revisits(inventories(dated, reviews))
            changes = [change for revisit in compared for change in revisit.gains_and_losses() if not change.is_sure]
        names = {name: reviews.taxonomy.typed(name).name for name in {change.name for change in changes}}
        self._doubtful = [(change, names[change.name]) for change in changes]
        self._compared = now
        self.earlier_photos = {
            photo.quadrat_id: before.visit.photos for _, before, after in compared for photo in after.visit.photos
        }

    def candidates(self, by_photo: Mapping[str, Candidates]) -> Iterator[tuple[str, Candidate]]:
        """With their photos. The plainest changes are worth most, and then the species that were narrowly missed."""

        def prospects(ids: Sequence[str], name: str) -> dict[str, Prospect]:
            found = {id: by_photo[id].prospects.get(name) for id in ids if id in by_photo}
            return {id: prospect for id, prospect in found.items() if prospect and not prospect.times_asked}

        for change, name in self._doubtful:
            absences = prospects(change.check_absence, name)
            nearest_miss = max((prospect.score for prospect in absences.values()), default=0)
            for id, prospect in prospects(change.check_presence, name).items():
                yield id, Candidate(prospect.score - nearest_miss, prospect.box, name)
            for id, prospect in absences.items():
                yield id, Candidate(prospect.score, prospect.box, name)
