"""What a person does in the page, as calls of `Project`."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from retrieval.base.errors import RetrievalError
from retrieval.project import steps
from retrieval.project.project import Project
from retrieval.project.wording import Step
from retrieval.survey.cover_scale import TypedCover
from retrieval.survey.decisions import Decision
from retrieval.survey.review import Review
from retrieval.web.views import galleries_of

Name = Annotated[str, Field(max_length=300)]


class Action(BaseModel):
    action: Literal[
        "accept", "reject", "correct", "finish", "update", "cover", "mark", "unmark", "frame",
        "sample", "note", "unnote", "list", "unsample", "undo", "redo", "point",
    ]  # fmt: skip
    photos: dict[str, str] = Field(default_factory=dict)  # each id with its picture, in case a new query moved the id
    states: dict[str, str] = Field(default_factory=dict)  # in a gallery, that of each photo's tile when it was chosen
    revision: int = 0  # of the photo as it was on screen
    name: Name = ""
    to: Name = ""
    names: list[Name] = Field(default_factory=list)  # the findings that were on screen, or a blind list
    cover: Name = ""
    scale: Name = "percent"
    box: tuple[float, float, float, float] = (0, 0, 0, 0)
    background: bool = False
    mark: str = ""
    point: str = ""
    corners: list[tuple[float, float]] | None = None
    reach: Literal["photo", "visit", "unframed"] = "photo"
    count: int = Field(1, ge=1)


def perform(project: Project, asked: Action, shown: Callable[[str, int], Review | None]) -> Step:
    """`shown` gives a photo's review as it was sent at a revision."""
    for id, key in asked.photos.items():
        if (photo := project.files.photo(id)).is_scored and key not in (photo.identity, photo.hash):
            raise RetrievalError(f"{id} is another picture since the last query. Look at it again first.")
    ids = list(asked.photos)
    match asked.action:
        case "undo":
            return project.undo()
        case "redo":
            return project.redo()
        case "sample":
            return project.draw_sample(asked.count)
        case "unsample":
            return project.give_up_sample()
        case "update":
            return project.take_new_figures(ids or None)
        case _ if not ids:
            raise RetrievalError("Choose a photo first.")
        case "accept" | "reject" | "correct":
            return _judge(project, asked)
        case "finish":
            return project.finish(
                ids[0], seen=shown(ids[0], asked.revision) or project.review(ids[0]), names=asked.names
            )
        case "cover":
            return project.set_cover(ids[0], asked.name, _typed_cover(asked.cover, asked.scale))
        case "mark":
            return project.mark(ids[0], asked.box, asked.name, background=asked.background)
        case "point":
            return project.name_point(ids[0], asked.point, asked.name, background=asked.background)
        case "unmark":
            return project.unmark(ids[0], asked.mark)
        case "frame":
            return project.set_frame(ids[0], asked.corners, also=_within_reach(project, ids[0], asked.reach))
        case "note" | "unnote":
            return project.note_blind(ids[0], asked.name, remove=asked.action == "unnote")
        case _:
            return project.list_blind(ids[0], asked.names)


def _judge(project: Project, asked: Action) -> Step:
    """A tile that someone has decided on since it was chosen is left as they had it."""
    passed_over = []

    def decisions(review: Review) -> list[Decision]:
        id = review.latest.quadrat_id
        marks, tile = project.marks(id), galleries_of(review).get(asked.name, {}) if asked.states else {}
        if asked.states and tile.get("state") != asked.states.get(id):
            passed_over.append(id)
            if len(passed_over) == len(asked.photos):
                raise RetrievalError("Nothing was saved, since those tiles have changed since you chose them.")
            return []
        if asked.action == "reject":
            return steps.rejection(review, asked.name, marks)
        # One plant has one name, so a runner-up takes the place of the name that it was second to.
        right = asked.to if asked.action == "correct" else asked.name
        if tile.get("replaces") and tile["replaces"] != right:
            return steps.correction(review, tile["replaces"], right, marks)
        return (
            steps.correction(review, asked.name, right, marks)
            if asked.action == "correct"
            else [steps.presence(review, right)]
        )

    step = project.decide(asked.photos, decisions)
    left = f"; {len(passed_over):,} that changed since you chose them were left" if passed_over else ""
    return step._replace(description=step.description + left)


def _within_reach(project: Project, id: str, reach: str) -> list[str]:
    with project.files.lock:
        survey, reviews = project.files.survey, project.files.reviews
        if reach == "unframed":
            return [photo.quadrat_id for photo in survey.plots if not reviews[photo].frame]
        visits = ([photo.quadrat_id for photo in visit.photos] for visit in survey.visits)
        return next(ids for ids in visits if id in ids) if reach == "visit" else []


def _typed_cover(text: str, scale: str) -> TypedCover | None:
    if not text.strip():
        return None
    if scale != "percent":
        return TypedCover.of_class(text, scale)
    try:
        return TypedCover.of_percent(float(text.replace("%", "").replace(",", ".")))
    except ValueError:
        raise RetrievalError(f"{text!r} is not a percentage. For a class, choose its scale.") from None
