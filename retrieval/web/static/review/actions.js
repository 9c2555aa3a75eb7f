// What keys and buttons do to the open photo. Each takes note of what is on screen at once, and waits for nothing.
import { about, decide } from "../core/decide.js";
import { h } from "../core/dom.js";
import { counted } from "../core/parts.js";
import { crop } from "../core/picture.js";
import { post } from "../core/server.js";
import { complain, redraw, say, state, withoutComplaint } from "../core/state.js";
import { renameOrMerge } from "../dialogs/asking_first.js";
import { askName } from "../dialogs/name.js";
import { askCover } from "../dialogs/cover.js";
import { moreLikeThis } from "../search/dialog.js";
import {
  UNKNOWN,
  current,
  isReviewable,
  isSaving,
  openPhoto,
  photoResource,
  select,
  selectedRow,
  selectedTile,
  unshownHere,
  zoomTo,
} from "./current.js";
import { nextUnfinished } from "./list.js";
import { isRowInSight, isRowSeen, isSeen, rowNode } from "./seen.js";
import { watchShift } from "./shift.js";

const LEAST_BOX = 16;
const SEARCH = { label: "More like this" };
let lastMarked;

const namesHere = () => current.photo.items.filter(({ state }) => state !== "rejected").map(({ name }) => name);

export const send = (photo, action, onSaved) => decide({ ...action, photos: about(photo) }, { onSaved });

export const selectedSpecies = () => (isReviewable() && selectedRow()?.state !== "unknown" ? selectedRow() : undefined);

function judge(action) {
  send(current.photo, action);
  const at = current.rows.findIndex(({ name }) => name === action.name);
  const next = [...current.rows.slice(at + 1), ...current.rows.slice(0, at)].find(
    ({ name, state }) => state === "pending" && !isSaving(name),
  );
  if (next) select(next.name);
}

export const accept = () => selectedSpecies() && judge({ action: "accept", name: current.selected });
export const reject = () => selectedSpecies() && judge({ action: "reject", name: current.selected });

export function correctToRunnerUp(at) {
  const guess = selectedSpecies() && selectedTile()?.runners_up[at];
  if (guess && isSeen(current.selectedAt) && !isSaving(current.selected))
    judge({ action: "correct", name: current.selected, to: guess.species });
}

export async function correct() {
  if (isReviewable() && selectedRow()?.state === "unknown") return selectedTile() && mark(selectedTile().box);
  if (!selectedSpecies()) return;
  const { photo, selected: name } = current;
  const likely = selectedTile()?.runners_up.map(({ species }) => species);
  const chosen = await askName(`What is it, if not ${name}?`, { likely, instead: name });
  const isInIndex = state.names.some((known) => known.name === name && known.source === "index");
  if (chosen?.source === "respelt" && isInIndex) {
    renameOrMerge(name, chosen.name).then((job) => job && say(job.result), complain);
  } else if (chosen) {
    const action = { action: "correct", name, to: chosen.name };
    current.photo.id === photo.id ? judge(action) : send(photo, action);
  }
}

export async function add() {
  if (!isReviewable()) return;
  const { photo } = current;
  const chosen = await askName("Which other species is in this photo?");
  if (chosen) send(photo, { action: "accept", name: chosen.name });
}

export async function typeCover() {
  const { photo } = current;
  const row = selectedSpecies();
  const saving = photoResource.unshownDecisions.findLast(({ action, cover }) => action === "cover" && cover);
  const typed = row && (await askCover(row, row.ownScale ?? saving?.scale ?? photo.lastScale));
  if (typed) send(photo, { action: "cover", name: row.name, ...typed });
}

export function finish() {
  const { photo } = current;
  if (!isReviewable() || unshownHere().some(({ action }) => action === "finish")) return;
  if (!isSeen(current.pictureAt)) return say(`${photo.id} has only just opened, so it was not finished.`);
  const rows = current.rows.filter(({ name }) => !isSaving(name));
  const hidden = rows.filter((row) => row.state === "pending" && !isRowSeen(row) && !isRowInSight(row));
  if (hidden.length) {
    rowNode(hidden[0]).scrollIntoView({ block: "start" });
    const count = counted(hidden.length, "finding was", "findings were");
    return say(`${count} out of sight, so ${photo.id} was not finished. Look through them, and finish again.`);
  }
  const names = rows.filter(isRowSeen).map(({ name }) => name);
  send(photo, { action: "finish", names, revision: photo.revision }, (reply) => {
    const next = nextUnfinished(photo.id);
    const isWatching =
      state.screen === "photos" && state.subject === photo.id && !state.dialog && !current.marking && !current.tool;
    if (next && isWatching && !reply.caveat) openPhoto(next.id);
  });
}

function whyUnmarkable([left, top, right, bottom]) {
  const sides = [right - left, bottom - top];
  if (!isReviewable()) return "This photo can't be marked yet.";
  if (current.photo.sampled) return "This photo is in the sample that measures the machine, so it must not teach it.";
  return sides.some(Boolean) && Math.min(...sides) < LEAST_BOX
    ? "That box is too small. Click to mark a small plant."
    : "";
}

/** A point is a box of no size. */
export async function mark(box) {
  const { photo } = current;
  const [left, top, right, bottom] = box;
  const isPoint = left === right && top === bottom;
  const refusal = whyUnmarkable(box);
  Object.assign(current, { tool: "", marking: refusal ? null : box });
  if (refusal) return complain(refusal);
  post("marking").catch(() => {}); // only a hint, so that the server can get ready
  const side = Math.max(photo.width, photo.height);
  const outline = isPoint
    ? h("circle.outline", { cx: left, cy: top, r: side / 200 })
    : h("rect.outline", { x: left, y: top, width: right - left, height: bottom - top });
  const above = h(
    ".row.marked",
    crop(photo, box, outline),
    h("p.hint", "Naming it corrects this photo, and teaches the others."),
  );
  const likely = [...new Set([lastMarked, ...namesHere()].filter(Boolean))];
  const options = { likely, usual: lastMarked, backgrounds: true, above, alternative: SEARCH };
  const chosen = await askName("What is here?", options);
  current.marking = null;
  if (chosen === SEARCH) return moreLikeThis({ photo, box });
  if (!chosen) return redraw();
  const { photo: before, selected } = current;
  const background = chosen.source === "background";
  const reply = await send(photo, { action: "mark", box, name: chosen.name, background });
  if (!reply) return;
  lastMarked = reply.name;
  watchShift(before, reply);
  // Naming an unknown plant is the end of that row.
  const isStillThere =
    state.screen === "photos" && state.subject === photo.id && current.selected === selected && !state.dialog;
  if (selected === UNKNOWN && isStillThere && !background) openPhoto(photo.id, reply.name);
}

export const unmark = (hash) => send(current.photo, { action: "unmark", mark: hash });

export function moveSelection(step) {
  const row = current.rows[current.rows.indexOf(selectedRow()) + step];
  if (row) select(row.name);
}

export const nextTile = () =>
  selectedTile() && select(current.selected, (current.tile + 1) % selectedRow().tiles.length);

export function searchForTile() {
  const tile = isReviewable() && selectedTile();
  if (tile) moreLikeThis({ photo: current.photo, box: tile.box, name: selectedSpecies()?.name });
}

export function toggleZoom() {
  zoomTo(current.view ? null : selectedTile()?.box);
  redraw();
}

export function toggleBox() {
  current.tool = current.tool === "box" || !isReviewable() ? "" : "box";
  redraw();
}

export function putToolAway() {
  Object.assign(current, { tool: "", corners: null, marking: null });
  redraw({ message: withoutComplaint() });
}

/** Undo or redo, and on this screen go to what it was about. */
export function turnBack(action) {
  const onSaved = ({ photos, name }) => {
    if (photos.length === 1 && state.screen === "photos" && !state.dialog) openPhoto(photos[0], name);
  };
  return decide({ action }, { onSaved });
}
