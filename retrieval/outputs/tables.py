"""Results as CSV, and as text for the terminal."""

from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from retrieval.inputs.tables import csv_bytes
from retrieval.results.cover import BASIS_WORDS, SEEN_FROM_ABOVE
from retrieval.results.matches import Identifications
from retrieval.results.photo import Photo
from retrieval.survey.survey import Survey

_SURVEY_COLUMNS = (
    "quadrat_id",
    "species",
    "score",
    "status",
    "species_id",
    "genus",
    "family",
    "tiles",
    "note",
    "cover",
)
_IDENTIFY_COLUMNS = ("photo", "rank", "species", "score", "species_id", "observation", "note")


def text_table(rows: Iterable[Sequence[object]], headings: Sequence[str] = ()) -> str:
    return tabulate(list(rows), headings, "simple" if headings else "plain", disable_numparse=True)


def percent(value: float) -> str:
    return "<1%" if value < 1 else f"{value:.0f}%"


def _note(photo: Photo) -> str:
    unsure = "; ".join(f"{candidate.name} {candidate.score:.2f}" for candidate in photo.unsure)
    return photo.error or (f"unsure: {unsure}" if unsure else "")


def _survey_rows(survey: Survey) -> Iterator[tuple[object, ...]]:
    for photo in survey.plots:
        cover = photo.cover.percentages() if photo.cover else {}
        for found in photo.findings:
            relatives = "; ".join(guess.species for tile in found.tiles[:1] for guess in tile.runners_up)
            note = "" if found.species else f"genus only: {relatives}"
            taxon = found.species_id, found.genus, found.family
            yield (
                photo.quadrat_id,
                found.species,
                found.score,
                photo.status,
                *taxon,
                len(found.tiles),
                note,
                cover.get(found.name),
            )
        if not photo.findings:
            yield photo.quadrat_id, "", "", photo.status, "", "", "", "", _note(photo), ""


def survey_csv(survey: Survey) -> bytes:
    """The machine's findings, a row for each species in each photo. A photo with none keeps one row."""
    return csv_bytes([_SURVEY_COLUMNS, *_survey_rows(survey)])


def _photo_lines(photo: Photo) -> Iterator[tuple[str, str, str, str]]:
    cover = {name: percent(value) for name, value in photo.cover.percentages().items()} if photo.cover else {}
    for found in photo.findings:
        yield found.name, f"{found.score:.2f}", str(len(found.tiles)), cover.get(found.name, "")
    for name in cover:
        if name not in {found.name for found in photo.findings}:
            yield f"a person saw: {name}", "", "", cover[name]
    if not photo.findings:
        yield {"empty": "(nothing sure)", "blind": "(to be listed blind)"}.get(photo.status, "(failed)"), "", "", ""
    for found in () if photo.species else photo.unsure:
        yield f"unsure: {found.name}", f"{found.score:.2f}", "", ""
    if photo.unknown:
        yield "(plants like nothing in the index)", "", str(len(photo.unknown)), ""
    for share in photo.cover.shares() if photo.cover else ():
        if share.kind != "species":
            yield f"({share.name})", "", "", percent(share.percent)


def survey_text(survey: Survey) -> str:
    rows = [
        ("" if number else photo.quadrat_id, *line)
        for photo in survey.plots
        for number, line in enumerate(_photo_lines(photo))
    ]
    parts = [text_table(rows, ("quadrat", "species", "score", "tiles", "cover"))]
    if bases := sorted({basis for photo in survey.plots if photo.cover for basis in photo.cover.basis.values()}):
        learned_from = ", or ".join(BASIS_WORDS[basis] for basis in bases)
        parts.append(f"{SEEN_FROM_ABOVE} The species' looks were {learned_from}.")
    off_list = [
        (photo.quadrat_id, found.name, f"{found.score:.2f}") for photo in survey.plots for found in photo.off_list
    ]
    if off_list:
        parts.append("Found with confidence, but not on the checklist. Accept one in review to export it.")
        parts.append(text_table(off_list, ("quadrat", "species", "score")))
    return "\n\n".join(parts)


def identifications_csv(identifications: Identifications) -> bytes:
    rows = [
        (photo, rank, guess.species, guess.score, guess.species_id, result.observation or "", "")
        for result in identifications.results
        for photo in result.photos
        for rank, guess in enumerate(result.guesses, 1)
    ]
    failed = [(item.path, "", "", "", "", "", item.reason) for item in identifications.skipped]
    return csv_bytes([_IDENTIFY_COLUMNS, *rows, *failed])


def identifications_text(identifications: Identifications) -> str:
    rows = [
        (
            "" if rank > 1 else result.observation or result.photos[0],
            rank,
            guess.species,
            f"{guess.score:.2f}",
        )
        for result in identifications.results
        for rank, guess in enumerate(result.guesses, 1)
    ]
    return text_table(rows, ("photo", "rank", "species", "score"))
