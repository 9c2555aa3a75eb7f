// The open photo and the selection in it. Nothing that comes from the server moves either of them.
import { isUndoOrRedo } from "../core/decide.js";
import { photoUrl } from "../core/picture.js";
import { Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
import { complain, go, redraw, state } from "../core/state.js";
import { overview } from "../core/survey.js";
import { tellShift } from "./shift.js";

export const UNKNOWN = "Unknown plants";
const GROUPS = ["", "off-list", "unsure", "unknown"]; // a row stays in its first group while the photo is open
const SURROUNDINGS = 1; // shown on each side of a search's result, in its widths

export const current = {
  photo: null,
  rows: [], // the photo's species in the order in which they first appeared
  selected: "",
  selectedAt: 0,
  tile: 0,
  compared: "", // the runner-up whose references are shown
  pictureAt: Infinity, // when the picture came on screen
  isPictureGone: false,
  view: null, // the part of the photo that is zoomed to
  tool: "", // "box" or "frame"
  corners: null, // of a frame that is being placed
  marking: null, // a box or point that is being drawn or named
  shownMark: "",
  found: null, // the box of a search's result by which the photo was opened
  showsOffer: false, // whether the map is that of the figures on offer
};
let wanted = ""; // the species to select, as soon as the open photo has it
let wantedPlace = null; // the same for a search's result to zoom to, with its photo's id

export const isListed = (id) => state.photos.some((photo) => photo.id === id);

export const photoResource = new Resource(() => isListed(state.subject) && withQuery("photo", { id: state.subject }), {
  version: () => `${state.revision} ${state.status.reviewer}`,
  onReply: show,
  onError: (error) => overview.isCurrent && complain(error), // or else a new query may have given it another id
});

/** This tab's decisions about the open photo that it does not show yet. */
export const unshownHere = () => photoResource.unshownDecisions.filter(({ photos }) => photos?.[current.photo.id]);

export const selectedRow = () => current.rows.find(({ name }) => name === current.selected);
export const selectedTile = () => selectedRow()?.tiles[current.tile];
export const isOpen = () => current.photo?.id === state.subject;
export const isSaving = (name) => unshownHere().some((action) => action.name === name);

/** An undo moves the selection to what it took back, so a key that came before that would fall on another row. */
export const isReviewable = () =>
  isOpen() &&
  ["open", "again", "done", "conflict"].includes(current.photo.state) &&
  !photoResource.unshownDecisions.some(isUndoOrRedo);

export function openPhoto(id, species = "", found = null) {
  wanted = species;
  wantedPlace = found && { id, box: found };
  go("photos", id);
  if (!isOpen()) return;
  selectWanted();
  zoomToWantedPlace();
}

function zoomToWantedPlace() {
  if (wantedPlace?.id !== current.photo.id) return;
  current.found = wantedPlace.box;
  wantedPlace = null;
  zoomTo(current.found, SURROUNDINGS);
  redraw();
}

function selectWanted() {
  const isThere = current.rows.some(({ name }) => name === wanted);
  if (isThere) select(wanted);
  if (isThere || !photoResource.unshownDecisions.length) wanted = "";
}

function show(photo) {
  const before = current.photo;
  const isSame = before?.id === photo.id;
  if (!isSame) Object.assign(current, { rows: [], selected: "", view: null, tool: "", corners: null, shownMark: "" });
  if (!isSame) current.found = null;
  if (!before || photoUrl(before) !== photoUrl(photo))
    Object.assign(current, { pictureAt: Infinity, isPictureGone: false });
  else if (!isSame) current.pictureAt = performance.now();
  current.showsOffer &&= isSame && photo.offer.length > 0;
  current.photo = photo;
  const selectedKey = selectedRow()?.key;
  current.rows = merged(current.rows, photo);
  current.selected = current.rows.find(({ key }) => key === selectedKey)?.name ?? ""; // its spelling may have changed
  if (!selectedTile()) current.tile = 0;
  selectWanted();
  if (!selectedRow()) {
    const first = current.rows.find(({ state }) => state === "pending") ?? current.rows[0];
    select(first?.name ?? "");
  }
  zoomToWantedPlace();
  tellShift(photo);
}

const gone = (row) =>
  row.key === UNKNOWN ? { ...row, tiles: [] } : { ...row, state: "gone", cover: null, score: null };
const isGone = ({ state, tiles }) => state === "gone" || (state === "unknown" && !tiles.length);

/** A selected species that scoring has dropped keeps its row, or the next key would fall on another. */
function merged(rows, { items, unknownTiles, state }) {
  const fresh = new Map(items.map((item) => [item.key, item]));
  if (unknownTiles.length) fresh.set(UNKNOWN, { name: UNKNOWN, key: UNKNOWN, state: "unknown", tiles: unknownTiles });
  const kept = rows
    .filter(({ key, name }) => fresh.has(key) || (name === current.selected && state !== "blind"))
    .map((row) => ({
      ...(fresh.get(row.key) ?? gone(row)),
      group: row.group,
    }));
  const added = [...fresh.values()].filter(({ key }) => !rows.some((row) => row.key === key));
  const all = [
    ...kept,
    ...added.map((item) => ({
      ...item,
      group: GROUPS.includes(item.state) ? item.state : "",
    })),
  ];
  return GROUPS.flatMap((group) => all.filter((row) => row.group === group));
}

export function select(name, tile = 0) {
  Object.assign(current, { selected: name, tile, compared: "", selectedAt: performance.now() });
  current.rows = current.rows.filter((row) => !isGone(row) || row.name === name);
  if (current.view) zoomTo(selectedTile()?.box);
  redraw();
}

export function zoomTo(box, marginShare = 0.2) {
  const [left, top, right, bottom] = box ?? [];
  const margin =
    Math.max(right - left, bottom - top) * marginShare || Math.max(current.photo.width, current.photo.height) / 10;
  current.view = box ? [left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin] : null;
}
