"""What a person can do in the page. Each action is a class that holds its fields and makes one call of `Project`."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from retrieval.base.errors import RetrievalError
from retrieval.decisions.cover_scale import TypedCover
from retrieval.project.project import Project
from retrieval.project.wording import Step
from retrieval.questions.question import Question
from retrieval.web.views import Views

Name = Annotated[str, Field(max_length=300)]


class Action(BaseModel):
    photos: dict[str, str] = Field(default_factory=dict)  # each id with its picture, in case a new query moved the id

    @abstractmethod
    def perform(self, project: Project, views: Views) -> Step: ...

    @property
    def photo(self) -> str:
        if len(self.photos) != 1:
            raise RetrievalError("Choose one photo first.")
        return next(iter(self.photos))


class Undo(Action):
    def perform(self, project: Project, views: Views) -> Step:
        return project.undo()


class Redo(Action):
    def perform(self, project: Project, views: Views) -> Step:
        return project.redo()


class Accept(Action):
    name: Name

    def perform(self, project: Project, views: Views) -> Step:
        return project.accept(self.photos, self.name)


class Reject(Action):
    name: Name

    def perform(self, project: Project, views: Views) -> Step:
        return project.reject(self.photos, self.name)


class Correct(Action):
    name: Name
    to: Name

    def perform(self, project: Project, views: Views) -> Step:
        return project.correct(self.photos, self.name, self.to)


class JudgeTiles(Action):
    name: Name
    verdict: Literal["accept", "reject", "correct"]
    to: Name = ""
    states: dict[str, str]  # that of each photo's tile when it was chosen

    def perform(self, project: Project, views: Views) -> Step:
        return project.judge_tiles(self.name, self.states, self.verdict, self.to)


class Finish(Action):
    revision: int = 0  # of the photo as it was on screen
    names: list[Name] = Field(default_factory=list)  # the findings that were in sight

    def perform(self, project: Project, views: Views) -> Step:
        seen = views.shown(self.photo, self.revision) or project.review(self.photo)
        return project.finish(self.photo, seen=seen, names=self.names)


class TakeNewFigures(Action):
    def perform(self, project: Project, views: Views) -> Step:
        return project.take_new_figures(list(self.photos) or None)


class TypeCover(Action):
    name: Name
    cover: Name  # empty, to go back to the machine's figure
    scale: Name = "percent"

    def perform(self, project: Project, views: Views) -> Step:
        return project.set_cover(self.photo, self.name, self._parsed() if self.cover.strip() else None)

    def _parsed(self) -> TypedCover:
        if self.scale != "percent":
            return TypedCover.of_class(self.cover, self.scale)
        try:
            percent = float(self.cover.replace("%", "").replace(",", "."))
        except ValueError:
            raise RetrievalError(f"{self.cover!r} is not a percentage. For a class, choose its scale.") from None
        return TypedCover.of_percent(percent)


class MarkAction(Action):
    box: tuple[float, float, float, float]
    name: Name
    background: bool = False

    def perform(self, project: Project, views: Views) -> Step:
        return project.mark(self.photo, self.box, self.name, background=self.background)


class MarkPlaces(Action):
    places: list[tuple[str, tuple[float, float, float, float]]]  # each a photo's id and a box
    name: Name
    background: bool = False

    def perform(self, project: Project, views: Views) -> Step:
        return project.mark_places(self.places, self.name, background=self.background)


class Unmark(Action):
    mark: str

    def perform(self, project: Project, views: Views) -> Step:
        return project.unmark(self.photo, self.mark)


class NamePoint(Action):
    point: str
    name: Name
    background: bool = False

    def perform(self, project: Project, views: Views) -> Step:
        return project.name_point(self.photo, self.point, self.name, background=self.background, replace=False)


class AnswerAction(Action):
    question: Question
    name: Name = ""
    background: bool = False
    is_working_name: bool = False  # a new one, which is chosen here so that two tabs never get the same

    def perform(self, project: Project, views: Views) -> Step:
        name = project.working_name() if self.is_working_name else self.name
        return project.answer(self.question, name, background=self.background)


class MapCodes(Action):
    meanings: dict[Name, tuple[Name, Name]]  # for each label of points, its kind and its name

    def perform(self, project: Project, views: Views) -> Step:
        if (step := project.map_codes(self.meanings)) is None:
            raise RetrievalError("Those labels have these meanings already.")
        return step


class SetFrame(Action):
    corners: list[tuple[float, float]] | None
    reach: Literal["photo", "visit", "unframed"] = "photo"

    def perform(self, project: Project, views: Views) -> Step:
        match self.reach:
            case "photo":
                others = []
            case "visit":
                others = project.photos_of_visit(self.photo)
            case "unframed":
                others = project.unframed_photos()
        return project.set_frame(self.photo, self.corners, also=others)


class AcceptFrames(Action):
    frames: dict[str, list[tuple[float, float]] | None]  # None for a photo that shows no frame

    def perform(self, project: Project, views: Views) -> Step:
        return project.accept_frames(self.frames)


class DrawSample(Action):
    count: int = Field(ge=1)

    def perform(self, project: Project, views: Views) -> Step:
        return project.draw_sample(self.count)


class GiveUpSample(Action):
    def perform(self, project: Project, views: Views) -> Step:
        return project.give_up_sample()


class NoteBlind(Action):
    name: Name

    def perform(self, project: Project, views: Views) -> Step:
        return project.note_blind(self.photo, self.name)


class UnnoteBlind(Action):
    name: Name

    def perform(self, project: Project, views: Views) -> Step:
        return project.note_blind(self.photo, self.name, remove=True)


class ListBlind(Action):
    names: list[Name] = Field(default_factory=list)

    def perform(self, project: Project, views: Views) -> Step:
        return project.list_blind(self.photo, self.names)


ACTIONS: dict[str, type[Action]] = {
    "undo": Undo,
    "redo": Redo,
    "accept": Accept,
    "reject": Reject,
    "correct": Correct,
    "tiles": JudgeTiles,
    "finish": Finish,
    "update": TakeNewFigures,
    "cover": TypeCover,
    "mark": MarkAction,
    "marks": MarkPlaces,
    "unmark": Unmark,
    "point": NamePoint,
    "answer": AnswerAction,
    "codes": MapCodes,
    "frame": SetFrame,
    "frames": AcceptFrames,
    "sample": DrawSample,
    "unsample": GiveUpSample,
    "note": NoteBlind,
    "unnote": UnnoteBlind,
    "list": ListBlind,
}


def read_action(name: str, fields: dict[str, Any]) -> Action:
    if name not in ACTIONS:
        raise RetrievalError(f"There is no action {name!r}. Load the page again.", code="unknown_action")
    return ACTIONS[name].model_validate(fields)
