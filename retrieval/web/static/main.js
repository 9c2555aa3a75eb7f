// The page's start: which screen is open, and what it is given.
import { render } from "./core/dom.js";
import { listenForInput } from "./core/input.js";
import { follow } from "./core/requests.js";
import { go, onRedraw, redraw, state, withoutComplaint } from "./core/state.js";
import { followChanges, whenStatus } from "./core/stream.js";
import { knownNames, overview } from "./core/survey.js";
import { loadScales } from "./dialogs/cover.js";
import { turnBack } from "./review/actions.js";
import { watchRows } from "./review/seen.js";
import * as accuracy from "./screens/accuracy.js";
import * as ask from "./screens/ask.js";
import * as exports from "./screens/export.js";
import * as frames from "./screens/frames.js";
import * as photos from "./screens/photos.js";
import * as points from "./screens/points.js";
import * as project from "./screens/project.js";
import * as references from "./screens/references.js";
import * as results from "./screens/results.js";
import * as species from "./screens/species.js";
import { banner, footer, header, isAvailable, showKeys } from "./shell.js";

// A screen has a `view()`, and may have any of these:
//   resources   the data that is kept up to date while it is open
//   keys()      its table of keys
//   keepUp()    called after each drawing, to start what the new state calls for
//   leave()     called when another screen opens
const SCREENS = { project, ask, photos, frames, species, references, points, results, accuracy, export: exports };
const SHARED_RESOURCES = [overview, knownNames];
const UNDO_KEYS = {
  u: ["Undo (or Ctrl-Z)", () => turnBack("undo")],
  y: ["Redo (or Ctrl-Y)", () => turnBack("redo")],
};

function keys() {
  const screenKeys = SCREENS[state.screen].keys?.();
  return { ...screenKeys, ...(screenKeys && UNDO_KEYS), "?": ["This list", () => showKeys(keys())] };
}

function followAddress() {
  const [screen, subject = ""] = location.hash.slice(1).split("/");
  if (!isAvailable(screen)) return go(state.status.survey ? "photos" : "project");
  if (screen !== state.screen) SCREENS[state.screen]?.leave?.();
  redraw({ screen, subject: decodeURIComponent(subject), message: withoutComplaint() });
}

function draw() {
  document.title = `${state.status.name} · retrieval`;
  const main = SCREENS[state.screen].view();
  main.properties.key = state.screen;
  render(document.body, [header(keys), banner() || "", main, footer(), state.dialog?.() ?? ""]);
  watchRows();
}

function keepUp() {
  SCREENS[state.screen]?.keepUp?.();
  follow([...SHARED_RESOURCES, ...(SCREENS[state.screen]?.resources ?? [])]);
}

onRedraw(() => {
  if (state.screen) draw();
  if (state.status) queueMicrotask(keepUp);
});

try {
  followChanges();
  const [status] = await Promise.all([whenStatus(() => true), loadScales()]);
  if (status.survey) await Promise.all(SHARED_RESOURCES.map((resource) => resource.whenAnswered()));
  listenForInput(keys);
  addEventListener("popstate", followAddress);
  for (const moving of ["scroll", "resize"]) addEventListener(moving, watchRows, { capture: true });
  followAddress();
} catch (error) {
  document.body.textContent = error.message;
}
