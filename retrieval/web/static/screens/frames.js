// Suggested frames as a contact sheet, the least sure first. A page never scrolls, so all that A accepts is in sight.
import { about, decide } from "../core/decide.js";
import { h } from "../core/dom.js";
import { pressedAt } from "../core/input.js";
import { runJob } from "../core/jobs.js";
import { button, counted, kbd, pager, problem } from "../core/parts.js";
import { Latest, Resource } from "../core/requests.js";
import { address, go, redraw, say, state } from "../core/state.js";
import { card, cornersOf, previewUrl } from "../frames/card.js";

// Nobody has looked at a page that has been on screen for less than this.
const GLANCE = 400;
const narrow = matchMedia("(max-width: 600px), (max-height: 520px)");
const suggestions = new Latest();
const unframed = new Resource(() => "unframed");
const sheet = { page: 0, enlarged: null, isAsked: false };
let onScreen = { name: "", photos: [], shownAt: new Map() }; // a picture that failed is shown at Infinity

export const resources = [unframed];
narrow.addEventListener("change", () => redraw());

const pageSize = () => (narrow.matches ? 4 : 12);

/** The suggestions for the photos that still have no frame, so that an undo brings its page back. */
function waiting() {
  const ids = new Set(unframed.value);
  for (const { action, photos } of unframed.unshownDecisions) {
    if (action === "frames") for (const id of Object.keys(photos)) ids.delete(id);
  }
  return (suggestions.value ?? []).filter(({ id }) => ids.has(id));
}

const lastPage = () => Math.max(Math.ceil(waiting().length / pageSize()) - 1, 0);
const pageNumber = () => Math.min(sheet.page, lastPage());
const photosOfPage = (page) => waiting().slice(page * pageSize(), (page + 1) * pageSize());

function turnTo(page) {
  Object.assign(sheet, { page: Math.min(Math.max(page, 0), lastPage()), enlarged: null });
  redraw();
}

function enlarge(id) {
  sheet.enlarged = id;
  redraw();
}

function suggest() {
  Object.assign(sheet, { page: 0, enlarged: null, isAsked: true });
  suggestions.forget();
  suggestions.run(async (signal) => (await runJob("frames", {}, signal))?.result);
  redraw();
}

export function keepUp() {
  if (!sheet.isAsked) suggest();
}

/** The suggestions are kept for a person who comes back, unless there were none to keep. */
export function leave() {
  if (!suggestions.isBusy && !waiting().length) sheet.isAsked = false;
  onScreen = { name: "", photos: [], shownAt: new Map() };
}

const isSettled = (time) => onScreen.photos.every(({ id }) => onScreen.shownAt.has(id)) && seenPhotos(time).length > 0;
const seenPhotos = (time) => {
  const shown = onScreen.photos.filter(({ id }) => onScreen.shownAt.get(id) < Infinity);
  return shown.every(({ id }) => time - onScreen.shownAt.get(id) >= GLANCE) ? shown : [];
};

function accept() {
  if (!onScreen.photos.length || state.offline) return;
  if (!isSettled(pressedAt())) return say("You could not have seen these pictures yet, so nothing was accepted.");
  const photos = seenPhotos(pressedAt());
  const frames = Object.fromEntries(photos.map((photo) => [photo.id, cornersOf(photo)]));
  sheet.enlarged = null;
  decide({ action: "frames", photos: about(...photos), frames });
}

export const keys = () => ({
  a: ["Accept the frames that are on screen", accept],
  ArrowLeft: ["Previous page", () => turnTo(pageNumber() - 1)],
  ArrowRight: ["Next page, accepting nothing", () => turnTo(pageNumber() + 1)],
  s: ["Suggest again", suggest],
  Escape: ["Back", () => (sheet.enlarged ? enlarge(null) : go("photos"))],
});

/** A picture counts from the frame that paints it. */
function notePicture(page, id, isShown) {
  requestAnimationFrame(() => {
    page.shownAt.set(id, isShown ? performance.now() : Infinity);
    if (page !== onScreen || page.shownAt.size < page.photos.length) return;
    for (const next of photosOfPage(pageNumber() + 1)) new Image().src = previewUrl(next);
    setTimeout(redraw, GLANCE + 1);
    redraw();
  });
}

function cards() {
  const all = photosOfPage(pageNumber());
  const enlarged = all.find(({ id }) => id === sheet.enlarged);
  const photos = enlarged ? [enlarged] : all;
  const name = JSON.stringify([Boolean(enlarged), photos.map(({ id, key, turn }) => [id, key, turn])]);
  if (name !== onScreen.name) onScreen = { name, photos, shownAt: new Map() };
  if (!photos.length) return null;
  const page = onScreen;
  const cardOf = (photo) =>
    card(photo, {
      isEnlarged: Boolean(enlarged),
      toggleSize: () => enlarge(enlarged ? null : photo.id),
      onPicture: (isShown) => notePicture(page, photo.id, isShown),
    });
  const busy = !isSettled(performance.now());
  return h("#frame-sheet", { key: name, class: enlarged && "enlarged", "aria-busy": busy }, photos.map(cardOf));
}

function nothingToShow() {
  const back = h("a", { href: address("photos") }, "Back to the photos");
  if (suggestions.error) return h(".padded", problem(suggestions.error.message), back);
  if (suggestions.isBusy || !sheet.isAsked || !unframed.value) return h("p.none", "Looking for the frames…");
  const text = suggestions.value ? "No suggestion is left to check." : "The search was stopped.";
  return h(".padded", h("p#frames-done", text), back);
}

function heading() {
  const isAnyGone = [...onScreen.shownAt.values()].includes(Infinity);
  const count = waiting().length;
  const advice = isAnyGone
    ? "A photo that is out of reach is not accepted."
    : "The least sure come first. Drag a corner to put it right.";
  return h(".title.grow", h("h2", "Frames"), count > 0 && h("span.hint", `${counted(count, "photo")} left. ${advice}`));
}

export function view() {
  const shown = cards();
  const label = sheet.enlarged && onScreen.photos.length === 1 ? "Accept this photo " : "Accept this page ";
  return h(
    "main.frames",
    h(
      "header.row.wrap",
      heading(),
      pager(pageNumber(), pageSize(), waiting().length, turnTo),
      button("#suggest-frames", ["Suggest again ", kbd("S")], suggest, {
        disabled: suggestions.isBusy,
        title: "Learn from the frames that you have saved since",
      }),
      button("#accept-frames.primary", [label, kbd("A")], accept, { disabled: !shown }),
    ),
    shown ?? nothingToShow(),
  );
}
