// The photos, grouped by visit, with a filter that works from the keyboard.
import { h, memo } from "../core/dom.js";
import { bound, counted, matches, number, reveal, select } from "../core/parts.js";
import { redraw, state } from "../core/state.js";
import { openPhoto } from "./current.js";
import { offersButton } from "./offers.js";

const isUnfinished = ({ state }) => ["open", "again", "blind", "conflict"].includes(state);
const KINDS = {
  all: ["All photos", () => true],
  unfinished: ["Not finished", isUnfinished],
  offList: ["With finds off the checklist", ({ offList }) => offList],
  unknown: ["With unknown plants", ({ unknown }) => unknown],
  conflict: ["With a disagreement", ({ state }) => state === "conflict"],
  offer: ["With new figures on offer", ({ hasOffer }) => hasOffer],
  sampled: ["In the blind sample", ({ sampled }) => sampled],
};
const LABELS = {
  done: "✓",
  failed: "failed",
  waiting: "waiting",
  blind: "list blind",
  again: "check again",
  conflict: "disagreement",
};
export const list = { text: "", kind: "all", highlighted: -1, isOut: false }; // `isOut`: the drawer of a narrow window

const filtered = memo((photos, text, kind) =>
  photos.filter(
    (photo) =>
      KINDS[kind][1](photo) && [photo.id, photo.visit.id, ...photo.species].some((name) => matches(name, text)),
  ),
);
const listed = () => filtered(state.photos, list.text, list.kind);

/** The listed photos before and after this one, which itself may have left the list. */
function around(id) {
  const at = state.photos.findIndex((photo) => photo.id === id);
  const shown = new Set(listed());
  return [state.photos.slice(0, at), state.photos.slice(at + 1)].map((photos) =>
    photos.filter((photo) => shown.has(photo)),
  );
}

export const neighbour = (step) => (step < 0 ? around(state.subject)[0].at(-1) : around(state.subject)[1][0]);
export const stepPhoto = (step) => neighbour(step) && openPhoto(neighbour(step).id);
export const nextUnfinished = (id) => around(id).reverse().flat().find(isUnfinished);
export const firstToOpen = () => state.photos.find(isUnfinished) ?? state.photos[0];

export function toggleList() {
  list.isOut = !list.isOut;
  redraw();
}

export function focusFilter() {
  list.isOut = true;
  redraw();
  document.getElementById("filter").select();
}

function open({ id, species }) {
  Object.assign(list, { highlighted: -1, isOut: false });
  openPhoto(id, list.text.trim() && species.find((name) => matches(name, list.text)));
}

function onkeydown(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const match = listed()[Math.max(list.highlighted, 0)];
  if (step) list.highlighted = Math.max(Math.min(list.highlighted + step, listed().length - 1), 0);
  else if (event.key === "Enter" && match) open(match);
  else if (event.key === "Escape") Object.assign(list, { text: "", highlighted: -1, isOut: false });
  else return;
  event.preventDefault();
  if (!step) event.target.blur();
  redraw();
}

function photoRow(photo, isCurrent, isHighlighted) {
  const { id, visit, pending } = photo;
  const isAlone = visit.photos.length === 1;
  const mounted = (node) => (isHighlighted ? node.scrollIntoView({ block: "nearest" }) : reveal(node));
  return h(
    "li.photo",
    {
      key: `${isCurrent} ${isHighlighted}`,
      mounted,
      onclick: () => open(photo),
      "aria-current": isCurrent,
      class: [photo.state, !isAlone && "within", isHighlighted && "highlighted"].filter(Boolean).join(" "),
    },
    h("span.name", isAlone ? visit.id : id),
    photo.offList > 0 && h("span.badge.warning", { title: "A sure find that the checklist lacks" }, "!"),
    h("span.badge", { title: pending ? `${pending} to check` : null }, LABELS[photo.state] ?? (pending || "")),
  );
}

const rows = memo((photos, id, highlighted) =>
  h(
    "ol#photos.rows",
    photos.map((photo, at) => [
      photo.visit.photos.length > 1 && photos[at - 1]?.visit !== photo.visit ? h("li.visit", photo.visit.id) : [],
      photoRow(photo, photo.id === id, at === highlighted),
    ]),
    !photos.length && h("li.none", "No photo fits."),
  ),
);

export function photoList() {
  const usable = state.visits.filter(({ photos }) => photos.some(({ state }) => state !== "failed"));
  const done = usable.filter(({ photos }) =>
    photos.every(({ state }) => state === "done" || state === "failed"),
  ).length;
  const filter = bound(list, "text", () => (list.highlighted = list.text ? 0 : -1));
  return h(
    "nav.list",
    { class: list.isOut && "out", "aria-label": "Photos" },
    h(
      ".list-head",
      h("span#finished", `${number(done)} of ${counted(usable.length, "visit")} finished`),
      h("progress", { max: usable.length || 1, value: done }),
      offersButton(),
      h("input#filter", {
        ...filter,
        onkeydown,
        placeholder: "Plot or species  ( / )",
        "aria-label": "Filter by plot or species",
        autocomplete: "off",
      }),
      select(
        list,
        "kind",
        Object.entries(KINDS).map(([kind, [label]]) => [kind, label]),
        () => document.activeElement.blur(),
      ),
    ),
    rows(listed(), state.subject, list.highlighted),
  );
}
