"""The sentences of a paper's methods that name the program, the model and what taught it."""

from importlib.metadata import version

from retrieval.base.words import counted
from retrieval.index.manifest import HEAD
from retrieval.survey.survey import Survey


def provenance(survey: Survey) -> list[str]:
    photos = sum(photo.is_scored for photo in survey.plots)
    visits = sum(any(photo.is_scored for photo in visit.photos) for visit in survey.visits)
    program = (
        f"Plants in {counted(photos, 'photograph')} of {counted(visits, 'visit')} were identified with "
        f"quadrat-retrieval {version('quadrat-retrieval')}, using the image model {survey.model_name} at "
        f"{survey.model['image_size']} pixels (weights {survey.model['weights_hash'][:8]})."
    )
    return [program, _references(survey), *_field_sheets(survey)]


def _references(survey: Survey) -> str:
    recipe = survey.checked_recipe()
    threshold = f", reporting species from a score of {recipe.threshold}" if recipe.threshold is not None else ""
    settings = f'under the recipe "{recipe.description}"{threshold}'
    if (snapshot := survey.index_snapshot()) is None:
        return f"Square tiles of each photograph were compared with labelled references, {settings}."
    marks = sum(int(segment.is_mark.sum()) for segment in snapshot.segments())
    photos = sum(segment.entry.rows for segment in snapshot.segments()) - marks
    sources = [counted(photos, "reference photograph")] if photos else []
    sources += [f"{counted(marks, 'mark')} on quadrat photographs"] if marks else []
    sources += ["the model's own classifier"] if HEAD in snapshot.manifest.learned else []
    if not sources:
        return f"No reference photographs or marks were used. Each photograph was scored {settings}."
    return (
        f"Square tiles of each photograph were compared with {snapshot.manifest.species:,} species, known from "
        f"{' and '.join(sources)}, {settings}."
    )


def _field_sheets(survey: Survey) -> list[str]:
    """It goes by the maps, since sheets may have been given and not used, or kept from another project."""
    bases = (photo.cover.basis for photo in survey.plots if photo.cover)
    names = {name for basis in bases for name, source in basis.items() if source == "sheets"}
    if not names:
        return []
    return [
        f"The look and cover of {len(names):,} species were learned from the cover figures on field sheets, by a "
        "regression on the photographs' patches (learning from label proportions). No visit was mapped by its own "
        "sheet."
    ]
