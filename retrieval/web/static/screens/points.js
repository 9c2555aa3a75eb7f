// Naming random points, one key each. The machine's guess is never shown, or it would sway the answer.
import { about, allSaved, decide, isUndoOrRedo, unsaved } from "../core/decide.js";
import { h } from "../core/dom.js";
import { isRunning, runJob } from "../core/jobs.js";
import { button, counted, kbd, problem } from "../core/parts.js";
import { Latest, Resource } from "../core/requests.js";
import { post } from "../core/server.js";
import { address, redraw, state } from "../core/state.js";
import { Naming } from "../naming/naming.js";
import { importForm } from "../points/importing.js";
import { focus, marginResources, marginsPanel } from "../points/margins.js";

const FEW_LEFT = 20; // the next round is drawn from here on, or sooner if drawing is slow
const MANY_UNSAVED = 3;
const waiting = new Resource(() => "points");
const drawing = new Latest();
let onScreen = null; // it stays until this tab answers it or undoes, whatever is decided elsewhere
let drawSeconds = 0;

const naming = new Naming({ places: pointsToName, onAnswer: save, noun: "points" });

export const resources = [waiting, naming.names, ...marginResources];

/** There are none from an undo until its outcome has come, since only the server knows what it takes back. */
function pointsToName() {
  if (!waiting.value || waiting.unshownDecisions.some(isUndoOrRedo)) return [];
  const answered = new Set(waiting.unshownDecisions.map(({ point }) => point));
  const others = waiting.value.points.filter(({ id }) => id !== onScreen?.id && !answered.has(id));
  return [onScreen, ...others].filter((point) => point && !naming.isSkipped(point));
}

export function keepUp() {
  onScreen = pointsToName()[0] ?? null;
  naming.loadAhead();
}

export function leave() {
  onScreen = null;
  naming.reset();
  // The map learns from named points only now, so that naming them never waits for it.
  allSaved()
    .then(() => post("heal"))
    .catch(() => {}); // the next start catches up too
}

function save(point, answer) {
  onScreen = null;
  const onRefused = (error) => {
    naming.noteRefusal(error);
    onScreen = null;
  };
  decide(
    { action: "point", photos: about({ id: point.photo, key: point.key }), point: point.id, ...answer },
    { onRefused },
  );
  // A quick person names a point a second, and drawing slows down while they do.
  const reserve = Math.min(Math.max(FEW_LEFT, 3 * drawSeconds), 3 * FEW_LEFT);
  if (pointsToName().length < reserve && !drawing.error) draw();
}

function draw() {
  if (drawing.isBusy || isRunning("points")) return;
  drawing.run(async (signal) => {
    await allSaved();
    const start = performance.now();
    await runJob("points", { species: [focus.species].filter(Boolean), by: [focus.by].filter(Boolean) }, signal);
    drawSeconds = (performance.now() - start) / 1000;
    await waiting.whenAnswered();
  });
  redraw();
}

const mayDraw = () => waiting.value && !waiting.unshownDecisions.length && !pointsToName().length;

export const keys = () => ({ ...naming.keys(), ...(mayDraw() && { "+": ["Draw points", draw] }) });

function withNoPoint() {
  if (drawing.isBusy || isRunning("points")) return h("#spots.waiting", "Drawing points…");
  if (!waiting.value || waiting.unshownDecisions.length) return h("#spots.waiting");
  return h(
    "section.box",
    h(
      "p",
      "Name what lies exactly under the cross at each random point. The points correct the map's cover, give it a margin, and teach the map. You can stop at any point.",
    ),
    state.status.survey.waiting > 0 &&
      h("p.caution", "Photos that are not scored yet get their points in a later round."),
    h(".row", button("#draw-points.primary", ["Draw points ", kbd("+")], draw)),
  );
}

/** Of what is stored, so an answer counts only once the server has it. */
function namedCount() {
  const count = waiting.last ? `${counted(waiting.last.named, "point")} named` : "";
  return h("h3#named", count, unsaved().length > MANY_UNSAVED && ` (saving ${unsaved().length} more)`);
}

export const view = () =>
  h(
    "main.page.points",
    h(".naming", naming.pictures() ?? withNoPoint(), naming.buttons()),
    h(
      "aside.box",
      namedCount(),
      naming.refusalNote(),
      problem(drawing.error?.message),
      marginsPanel(naming.names.last ?? [], waiting.last?.columns ?? []),
      h("a", { href: address("results") }, "See the results"),
      importForm(),
    ),
  );
