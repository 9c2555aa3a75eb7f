// The page's start: which screen is open, and where keys go.
import { allSaved } from "./core/decide.js";
import { render } from "./core/dom.js";
import { NoAnswer, post } from "./core/server.js";
import { complain, go, onRedraw, redraw, state, withoutComplaint } from "./core/state.js";
import { keepInSync, sync, syncNow } from "./core/sync.js";
import { loadScales } from "./dialogs/cover.js";
import { turnBack } from "./review/actions.js";
import { watchRows } from "./review/seen.js";
import * as accuracy from "./screens/accuracy.js";
import * as exports from "./screens/export.js";
import * as photos from "./screens/photos.js";
import * as points from "./screens/points.js";
import * as project from "./screens/project.js";
import * as references from "./screens/references.js";
import * as results from "./screens/results.js";
import * as species from "./screens/species.js";
import { banner, footer, header, isAvailable, showKeys } from "./shell.js";

// Each has `view()`, `load(areListsNew)` and perhaps `keys`, which is a function where they change.
const SCREENS = { project, photos, species, references, points, results, accuracy, export: exports };

const ownKeys = ({ keys }) => (keys instanceof Function ? keys() : keys);
const keys = () => ({
  ...ownKeys(SCREENS[state.screen]),
  ...(SCREENS[state.screen].keys && {
    u: ["Undo (or Ctrl-Z)", () => turnBack("undo")],
    y: ["Redo (or Ctrl-Y)", () => turnBack("redo")],
  }),
  "?": ["This list", () => showKeys(keys())],
});

async function load(areListsNew) {
  try {
    await SCREENS[state.screen]?.load(areListsNew);
  } catch (error) {
    if (!(error instanceof NoAnswer)) complain(error);
  }
}

function followAddress() {
  const [screen, subject = ""] = location.hash.slice(1).split("/");
  if (!isAvailable(screen)) return go(state.status.survey ? "photos" : "project");
  // The map learns from named points once a person moves on, so that naming them never waits for it.
  if (state.screen === "points")
    allSaved()
      .then(() => post("heal"))
      .then(syncNow, () => {});
  redraw({ screen, subject: decodeURIComponent(subject), message: withoutComplaint() });
  load(true);
}

function onKey(event) {
  const isTyping = event.target.matches("input:not([type=checkbox], [type=radio]), select, textarea");
  if (isTyping && event.key === "Escape" && !state.dialog) event.target.blur();
  if (!state.screen || state.dialog || isTyping || event.altKey) return;
  let key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey) key = { z: event.shiftKey ? "y" : "u", y: "y" }[key];
  const [, action] = keys()[key] ?? [];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) action();
}

// The second click of a double click would fall on whatever the first one brought up.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("button:not(.repeats), [role=option]")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

// Its press would also take the keyboard from a dialog that the first one opened.
let dialogAtFirstPress;
function keepFocusInDialog(event) {
  if (event.detail < 2) dialogAtFirstPress = state.dialog;
  if (state.dialog !== dialogAtFirstPress || event.target.matches("dialog")) event.preventDefault();
}

onRedraw(() => {
  if (!state.screen) return;
  document.title = `${state.status.name} · retrieval`;
  const main = SCREENS[state.screen].view();
  main.properties.key = state.screen;
  render(document.body, [header(keys()), banner() || "", main, footer(), state.dialog?.() ?? ""]);
  watchRows();
});

try {
  await Promise.all([sync(), loadScales()]);
  addEventListener("popstate", followAddress);
  addEventListener("keydown", onKey);
  addEventListener("click", ignoreSecondClick, { capture: true });
  addEventListener("mousedown", keepFocusInDialog, { capture: true });
  for (const moving of ["scroll", "resize"]) addEventListener(moving, watchRows, { capture: true });
  followAddress();
  keepInSync(load);
} catch (error) {
  document.body.textContent = error.message;
}
