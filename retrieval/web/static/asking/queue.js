// Which question is on screen, and which come next. A few are fetched at once, so that no answer waits for the next.
import { about, decide, isUndoOrRedo } from "../core/decide.js";
import { settledRevision } from "../core/jobs.js";
import { Resource } from "../core/requests.js";
import { postOnce, withQuery } from "../core/server.js";
import { redraw, say, state } from "../core/state.js";
import { Naming } from "../naming/naming.js";

const AT_ONCE = 3;
const MORE_FOR_A_SKIPPED_PHOTO = 10;
const MOST_AT_ONCE = 200;
const MOST_REMEMBERED = 100;
let latest; // the last reply, with an id for each place
let onScreen = null; // it stays until this tab answers it or undoes, whatever is decided elsewhere
let given = []; // the questions that this tab has answered, so that one comes back when its answer is undone
let sought = ""; // the species that those two belong to

export const naming = new Naming({
  places: questionsToAsk,
  onAnswer: save,
  onClick: moveCross,
  noun: "questions",
  moreAnswers: { "+": ["New working name", () => naming.answer({ is_working_name: true })] },
  width: 1,
});

function path() {
  const count = Math.min(AT_ONCE + MORE_FOR_A_SKIPPED_PHOTO * naming.skippedCount, MOST_AT_ONCE);
  return withQuery("questions", { count, species: state.subject });
}

const idOf = (photo, x, y) => `${x},${y} ${photo}`;
const withId = (question) => ({ ...question, id: idOf(question.photo, question.x, question.y) });

function takeReply({ questions, answered }) {
  latest = { questions: questions.map(withId), answered: new Set(answered.map((place) => idOf(...place))) };
}

/** Choosing again for every photo that is scored would slow the scoring, unless there is nothing to ask yet. */
const version = () => `${state.status.decisions} ${latest?.questions.length ? settledRevision() : state.listRevision}`;

/** The screen shows a refusal in place of the question. */
export const offered = new Resource(path, { version, onReply: takeReply, onError() {} });

const overlap = (first, second) =>
  first.photo === second.photo &&
  [0, 1].every((axis) => first.box[axis] < second.box[axis + 2] && second.box[axis] < first.box[axis + 2]);

/** There are none from an undo until its outcome has come, since only the server knows what it takes back. */
export function questionsToAsk() {
  const unshown = offered.unshownDecisions;
  if (!offered.value || sought !== state.subject || unshown.some(isUndoOrRedo)) return [];
  const justAnswered = unshown.map(({ question }) => question).filter(Boolean);
  const isOpen = ({ id }) => !latest.answered.has(id) && !justAnswered.some((other) => other.id === id);
  const takenBack = given.filter(isOpen);
  // The server chose these before it knew of the latest answers, which settle what lies beside them.
  const settling = [onScreen, ...justAnswered, ...takenBack].filter(Boolean);
  const fresh = latest.questions.filter(isOpen);
  const unsettled = fresh.filter((question) => !settling.some((other) => overlap(question, other)));
  const queue = [onScreen, ...takenBack.filter(({ id }) => id !== onScreen?.id), ...unsettled];
  return queue.filter((question) => question && !naming.isSkipped(question));
}

/** Call it after each drawing. */
export function noteWhatIsOnScreen() {
  if (sought !== state.subject) startOver();
  const drawn = questionsToAsk()[0] ?? null;
  // The server keeps a photo whose guess was shown out of the blind sample. If it is away, the page says so anyway.
  if (drawn?.guess && drawn !== onScreen) postOnce("questions/seen", { photo: drawn.photo }).catch(() => {});
  onScreen = drawn;
}

export function startOver() {
  onScreen = null;
  given = [];
  sought = state.subject;
}

/** For when names have changed, which the questions that are kept may still have as their guesses. */
export function askAfresh() {
  startOver();
  offered.stop();
}

/** The plant that made the box stand out may lie beside the cross. */
function moveCross(question, x, y) {
  if (question.id !== onScreen?.id) return;
  const [left, top, right, bottom] = question.box;
  if (x < left || x >= right || y < top || y >= bottom) return say("The cross can be moved only inside the box.");
  onScreen = { ...onScreen, cross: { x, y } };
  redraw();
}

function save({ cross, ...shown }, answer) {
  const question = withId({ ...shown, ...cross });
  const { id, photo, key, x, y, box, guess, reason } = question;
  const onRefused = (error) => {
    naming.noteRefusal(error);
    given = given.filter((other) => other !== question);
    onScreen = null;
    offered.stop(); // its last reply may still offer that question
  };
  onScreen = null;
  given = given.filter((other) => other.id !== shown.id).slice(-MOST_REMEMBERED);
  given.push(question);
  const asked = { id, photo, x, y, box, guess, reason };
  decide({ action: "answer", photos: about({ id: photo, key }), question: asked, ...answer }, { onRefused });
}
