"""PlantCLEF's submission files."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.progress import log
from retrieval.inputs.tables import SPREADSHEETS, open_text
from retrieval.results.matches import Identifications
from retrieval.survey.survey import Survey

_ROW_2022 = re.compile(r"([^;]+);(\d+);([\d.eE+-]+);(\d+)")


def quadrat_submission(species_ids: Mapping[str, Sequence[str]], year: int) -> bytes:
    """The file of PlantCLEF 2024 or 2025, from each quadrat's species ids."""
    text = io.StringIO()
    if year == 2024:
        writer = csv.writer(text, delimiter=";", lineterminator="\n")
        writer.writerow(("plot_id", "species_ids"))
    else:
        writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\r\n")
        writer.writerow(("quadrat_id", "species_ids"))
    writer.writerows((quadrat, f"[{', '.join(ids)}]") for quadrat, ids in species_ids.items())
    return text.getvalue().encode()


def survey_submission(survey: Survey, year: int) -> bytes:
    """A row for every quadrat: also for photos that failed, and for rows of the plot sheet with no photo."""
    findings = (finding for photo in survey.plots for finding in photo.findings)
    _warn_of_missing_ids(
        {finding.species for finding in findings if finding.species and not finding.species_id.isdecimal()}
    )
    # A submission knows no folders, so an id that gained one can't be scored.
    if doubled := [plot.quadrat_id for plot in survey.plots if "/" in plot.quadrat_id]:
        raise RetrievalError(f"A submission needs photos with distinct names, and {doubled[0]} shares its name.")
    rows = {
        photo.quadrat_id: [finding.species_id for finding in photo.findings if finding.species_id.isdecimal()]
        for photo in survey.plots
    }
    rows |= {re.sub(r"(?i)\.jpe?g$", "", id): [] for id in survey.without_photo}
    if empty := [id for id, species_ids in rows.items() if not species_ids]:
        warning = f"Rows with no species, which score 0: {len(empty):,}, such as {empty[0]}."
        log.warning(Advised(warning, terminal_advice="A query with --at-least fills every photo that can be read."))
    return quadrat_submission(rows, year)


def submission_2022(identifications: Identifications) -> bytes:
    """The ranking of PlantCLEF 2022: observation, class id, score and rank, with no headings."""
    guesses = (guess for result in identifications.results for guess in result.guesses)
    _warn_of_missing_ids({guess.species for guess in guesses if not guess.species_id.isdecimal()})
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";", lineterminator="\n")
    for result in identifications.results:
        observation = result.observation or Path(result.photos[0]).stem
        with_ids = [guess for guess in result.guesses if guess.species_id.isdecimal()]
        writer.writerows((observation, guess.species_id, guess.score, rank) for rank, guess in enumerate(with_ids, 1))
    return text.getvalue().encode()


def _warn_of_missing_ids(names: set[str]) -> None:
    if names:
        log.warning(
            "Species left out of the submission for having no numeric id: %d, such as %s. To give one an id, "
            "`add` its photos again with a --metadata table of species and species_id.",
            len(names),
            min(names),
        )


def parse_id_list(cell: str, where: str) -> list[str]:
    """The ids in a submission's cell. `where` is its place, for the error."""
    if not re.fullmatch(r"[\[\]\d,;'\"\s]*", cell):
        raise RetrievalError(f"{where}: {cell!r} is not a list of species ids, such as [1396710, 1356382].")
    return re.findall(r"\d+", cell)


def read_2022(path: Path) -> dict[str, list[tuple[str, int]]] | None:
    """Each observation's class ids and ranks, best first. None if the file is not such a submission."""
    if path.suffix.lower() in SPREADSHEETS:
        return None
    rankings: dict[str, list[tuple[str, int]]] = {}
    with open_text(path) as lines:
        if not _ROW_2022.fullmatch((first := lines.readline()).strip()):
            return None
        for number, line in enumerate(chain([first], lines), 1):
            if row := _ROW_2022.fullmatch(line.strip()):
                rankings.setdefault(row[1], []).append((row[2], int(row[4])))
            elif line.strip():
                raise RetrievalError(f"{path}, line {number}: expected obs_id;class_id;score;rank.")
    return {observation: sorted(rows, key=lambda row: row[1]) for observation, rows in rankings.items()}
