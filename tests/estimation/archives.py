"""Surveys of several years, whose photos have exactly the findings and the cover that a test gives them."""

from pathlib import Path

from retrieval import Project
from retrieval.results.cover import Region
from retrieval.results.photo import Finding, Tile
from retrieval.survey.survey import Survey

TILE = (0, 0, 64, 64)


def archive_of(*rows):
    """After `sheets.scored_photo` has filled the working folder.

    A row is a photo's id, its plot and date, its species with their cover or None, and any other fields of the photo.
    """
    survey = Survey.load("scored.json")
    [scored] = survey.plots
    photos = []
    for name, plot, date, covers, *others in rows:
        shares = {species: percent for species, percent in covers.items() if percent is not None}
        regions = [Region(names=[species], is_plant=True, percent=percent) for species, percent in shares.items()]
        regions.append(Region(is_plant=False, percent=100 - sum(shares.values())))
        facts = {
            "quadrat_id": name,
            **dict.fromkeys(("hash", "identity"), name.encode().hex()),
            "path": str(Path(f"{name}.png").resolve()),
            "plot": plot,
            "date": date,
            "findings": list(map(_finding, covers)),
            "cover": scored.cover.model_copy(update={"regions": regions, "basis": dict.fromkeys(shares, "marks")}),
        }
        photos.append(scored.model_copy(update=facts | dict(*others)))
    survey.with_photos(photos).save("survey.json", force=True)
    return Project.open("survey.json")


def _finding(name):
    species = "" if name.endswith(" sp.") else name
    return Finding(species=species, genus=name.split()[0], score=0.9, tiles=[Tile(box=TILE, score=0.9)])


def finish(project, *photos):
    """With the figures that they have, as a page does."""
    for photo in photos:
        project.finish(photo, seen=project.files.reviews_now()[project.files.photo(photo)])
