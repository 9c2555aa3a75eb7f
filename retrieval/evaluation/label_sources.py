"""Reading predictions and truth, in every form that they come in."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath

from pydantic import ValidationError

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.review import Review
from retrieval.evaluation.label_tables import read_label_table
from retrieval.evaluation.labels import Label, Labels, Source
from retrieval.evaluation.list_layouts import is_event_archive
from retrieval.inputs.labels import label_key, usual_meaning
from retrieval.inputs.names import is_another_plant, name_key
from retrieval.inputs.plots import PlotPlace, levels_in
from retrieval.outputs.submissions import read_2022
from retrieval.photos.find import walk_photos
from retrieval.references.point_files import read_points
from retrieval.references.sources import species_folder
from retrieval.results.matches import Identifications
from retrieval.results.photo import Photo
from retrieval.survey.survey import Survey

# A path; or for each plot or photo its one species, its several, or each one's percent cover.
Truth = str | os.PathLike[str] | Mapping[str, str | Iterable[str] | Mapping[str, float]]


def truth_name(truth: Truth) -> str:
    """What messages call it."""
    return "the truth" if isinstance(truth, Mapping) else str(truth)


def read_predictions(source: Path | Survey | Identifications) -> Labels:
    if isinstance(source, Path) and source.suffix.lower() == ".json":
        path = source
        try:
            source = Identifications.model_validate_json(path.read_bytes())
        except ValidationError:
            source = Survey.load(path)
    if isinstance(source, Survey):
        return _findings(source)
    if isinstance(source, Identifications):
        items: dict[str, list[Label]] = {item.path: [] for item in source.skipped}
        for result in source.results:
            items[result.observation or result.photos[0]] = [
                Label(guess.species, guess.species_id) for guess in result.guesses
            ]
        return Labels(items, ranked=True, by_observation=any(result.observation for result in source.results))
    if not is_event_archive(source) and (submission := read_2022(source)) is not None:
        ranked = {item: [Label("", id) for id, _ in rows] for item, rows in submission.items()}
        return Labels(ranked, ranked=True, by_observation=True)
    return read_label_table(source, ("quadrat", "observation", "photo"), are_predictions=True)


def read_truth(truth: Truth, predictions: Labels) -> Labels:
    if predictions.hidden and (isinstance(truth, Mapping) or Path(truth).suffix.lower() != ".json"):
        raise RetrievalError(
            "List the rest of the blind sample first, since these figures would show what the machine found."
        )
    if isinstance(truth, Mapping):
        return _given(truth)
    path = Path(truth)
    if path.is_dir() and (predictions.ranked or not any(path.rglob("*.[cC][pP][cC]"))):
        if not predictions.ranked:
            raise RetrievalError(f"{path} is a folder, which is the truth for `identify`. Plots need a table.")
        root = path.resolve()
        photos = (Path(entry) for entry in walk_photos(root, []))
        items = {str(photo): [Label(species_folder(str(root), photo.parent.as_posix())[0])] for photo in photos}
        return Labels(items, source="folders")
    if path.suffix.lower() == ".json":
        return _finished_reviews(Survey.load(path))
    if not predictions.ranked and (counted := _counted_points(path, predictions)):
        return counted
    keys = ("observation", "photo") if predictions.by_observation else ("photo", "observation")
    known = set(map(name_key, predictions.names))
    return read_label_table(path, (*keys, "quadrat") if predictions.ranked else ("quadrat", "photo"), False, known)


def read_blind_lists(survey: Survey) -> Labels:
    truth, reviews = _about(survey, "blind"), survey.reviews()
    for photo in survey.plots:
        if (names := reviews[photo].blind_list) is not None:
            _enter(truth, photo, list(map(Label, names)), reviews[photo])
    if not truth.items:
        raise RetrievalError(
            "No visit has been listed blind.", terminal_advice="Do that in `retrieval review`, or give a truth table."
        )
    return truth


def _given(truth: Mapping[str, str | Iterable[str] | Mapping[str, float]]) -> Labels:
    labels = Labels(places={str(item): PlotPlace(str(item)) for item in truth})
    for item, species in truth.items():
        if isinstance(species, Mapping):
            if not all(0 <= percent <= 100 for percent in species.values()):
                raise RetrievalError(f"The truth gives {item} a cover that is not from 0 to 100 percent.")
            labels.cover[str(item)] = {Label(name): percent for name, percent in species.items()}
            species = [name for name, percent in species.items() if percent]
        labels.items[str(item)] = [Label(str(name)) for name in ([species] if isinstance(species, str) else species)]
    return labels


def _counted_points(path: Path, predictions: Labels) -> Labels | None:
    """A name's cover is its share of a photo's points. None for a table that holds no points."""
    try:
        file = read_points(path)
    except RetrievalError:
        if path.is_dir() or path.suffix.lower() == ".cpc":
            raise
        return None
    if not file.program:
        if max(Counter((given.photo, given.mark.species) for given, _ in file.points).values()) == 1:
            return None  # a list whose x and y say where its plots lie
        raise RetrievalError(
            f"{path} holds points or marks, which are no full list of a photo's species.",
            terminal_advice="`retrieval points --named` takes them in, and `retrieval summary` uses them.",
        )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    folders = {PureWindowsPath(id).parent.name for id in predictions.items}  # any others are another computer's
    grounds = set()
    for given, design in file.points:
        label = given.mark.species
        meaning = predictions.codes.get(label_key(label)) or usual_meaning(label, given.is_ground)
        if meaning.name and not given.is_machines and design != "chosen":
            photo = PureWindowsPath(given.photo)
            counts[photo.as_posix() if photo.parent.name in folders else photo.name][meaning.name] += 1
        if meaning.is_ground or is_another_plant(meaning.name):
            grounds.add(meaning.name)
    log.warning("%s's points were counted as cover. They miss small plants, so precision will seem low.", file.program)
    if file.doubt:
        log.warning("%s", file.doubt)
    labels = _given(
        {photo: {name: 100 * n / tally.total() for name, n in tally.items()} for photo, tally in counts.items()}
    )
    labels.items = {
        photo: [point_label for point_label in photo_labels if point_label.name not in grounds]
        for photo, photo_labels in labels.items.items()
    }
    return labels


def _about(survey: Survey, source: Source = "table") -> Labels:
    """No items yet, but every other name that the survey's index and checklist have for a species."""
    taxonomy = survey.taxonomy()
    synonyms = taxonomy.renames
    if checklist := survey.checklist:
        synonyms = synonyms | checklist.aliases | {listed: name for name, listed in checklist.accepted.items()}
    return Labels(
        by_photo=True, source=source, synonyms=synonyms, taught={species.name for species in taxonomy.species}
    )


def _enter(labels: Labels, photo: Photo, species: list[Label], review: Review) -> None:
    labels.items[photo.quadrat_id] = species
    labels.keys[photo.quadrat_id] = {photo.hash, photo.identity} - {""}
    if photo.gave_references or review.marks or (review.points and not review.sampled):
        labels.gave_references.add(photo.quadrat_id)


def _findings(survey: Survey) -> Labels:
    labels, reviews = _about(survey), survey.reviews()
    labels.codes = reviews.taxonomy.meanings
    plants = {code: meaning.name for code, meaning in labels.codes.items() if meaning.kind == "plant"}
    labels.synonyms = labels.synonyms | plants
    labels.hidden = sum(reviews[photo].is_hidden for photo in survey.plots)
    for visit in survey.visits:
        for photo in visit.photos:
            id = photo.quadrat_id
            species = [Label(found.species, found.species_id) for found in photo.findings if found.species]
            _enter(labels, photo, species, reviews[photo])
            labels.visit_ids[id] = visit.id
            levels = levels_in(photo.sheet_columns)
            labels.places[id] = PlotPlace(photo.plot or "", photo.date or "", photo.region or "", levels)
            if photo.cover:
                shares = [share for share in photo.cover.shares() if share.kind in ("species", "background")]
                labels.cover[id] = {Label(share.name): share.percent for share in shares}
                labels.backgrounds |= {Label(share.name) for share in shares if share.kind == "background"}
    return labels


def _finished_reviews(survey: Survey) -> Labels:
    truth, reviews = _about(survey, "review"), survey.reviews()
    for photo in survey.plots:
        if (review := reviews[photo]).finished and not review.is_hidden:
            present = {verdict.taxon.key: Label(verdict.name, verdict.species_id) for verdict in review.present}
            _enter(truth, photo, list(present.values()), review)
            if typed := {present[key]: cover.percent for key, cover in review.typed_cover.items() if key in present}:
                truth.cover[photo.quadrat_id] = typed
    if not truth.items:
        raise RetrievalError(f"No plot of {survey.saved_as} has been finished in review, so it holds no truth yet.")
    return truth
