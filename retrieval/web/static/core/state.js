// What every screen shares. A screen keeps the rest to itself, and calls `redraw` when that changes.

export const state = {
  screen: "",
  subject: "", // the photo or species that the address names
  status: null, // the stream's last word
  revision: 0, // of the survey, as far as this tab has heard
  listRevision: 0, // the same, but slower during a scoring
  visits: [],
  photos: [], // in the order of their visits
  species: [], // the names that any photo has
  names: [], // all that a person may mean
  message: { text: "", isError: false },
  offline: "",
  dialog: null,
};

let draw = () => {};
let isDrawing = false;

export function onRedraw(drawPage) {
  draw = drawPage;
}

/** At once, so that a dialog has the keyboard before the next key arrives. */
export function redraw(changes) {
  Object.assign(state, changes);
  if (isDrawing) return queueMicrotask(redraw);
  isDrawing = true;
  try {
    draw();
  } finally {
    isDrawing = false;
  }
}

/** Both the stream and the reply to a decision tell of revisions, and either may be the later. */
export function noteRevision(revision, { listsLag = false } = {}) {
  state.revision = Math.max(state.revision, revision);
  if (!listsLag) state.listRevision = state.revision;
}

export const say = (text) => redraw({ message: { text, isError: false } });
export const complain = (error) => redraw({ message: { text: error.message ?? error, isError: true } });
/** The message for when a person moves on, and leaves behind what a complaint was about. */
export const withoutComplaint = () => (state.message.isError ? { text: "" } : state.message);
export const address = (screen, subject) => `#${screen}${subject ? `/${encodeURIComponent(subject)}` : ""}`;

export function go(screen, subject = "") {
  history[screen === state.screen ? "replaceState" : "pushState"](null, "", address(screen, subject));
  dispatchEvent(new PopStateEvent("popstate"));
}
