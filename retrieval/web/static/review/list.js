// The photos, grouped by visit, with a filter that works from the keyboard.
// Listing the photos of a species shows their findings, and bars them from the blind sample. So it takes a choice
// of that species, and does not happen on the way to typing a plot's name.
import { h, memo } from "../core/dom.js";
import { bound, button, counted, matches, number, reveal, select } from "../core/parts.js";
import { Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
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
const MOST_SPECIES = 5;
export const list = {
  text: "",
  species: "", // whose photos alone are listed
  kind: "all",
  highlighted: -1,
  isOut: false, // whether the drawer of a narrow window is open
};

export const photosWithSpecies = new Resource(() => list.species && withQuery("photos-with", { name: list.species }));

const filtered = memo((photos, text, kind, species, ids) => {
  const [, isOfKind] = KINDS[kind];
  const withSpecies = new Set(ids);
  return photos
    .filter((photo) => isOfKind(photo) && (!species || withSpecies.has(photo.id)))
    .filter((photo) => matches(photo.id, text) || matches(photo.visit.id, text));
});
const listed = () => filtered(state.photos, list.text, list.kind, list.species, photosWithSpecies.value);

const matchingSpecies = memo((species, text) =>
  text.trim() ? species.filter((name) => matches(name, text)).slice(0, MOST_SPECIES) : [],
);
const offeredSpecies = () => matchingSpecies(state.species, list.text);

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

function open({ id }) {
  Object.assign(list, { highlighted: -1, isOut: false });
  openPhoto(id, list.species);
}

async function filterBy(species) {
  Object.assign(list, { species, text: "", highlighted: -1 });
  redraw();
  if (!species) return;
  await photosWithSpecies.whenAnswered();
  const [first] = listed();
  if (first && state.screen === "photos" && !state.dialog) open(first);
}

/** What Enter can do in the filter: the matching photos come first, and then the matching species. */
const filterChoices = () => [
  ...listed().map((photo) => () => open(photo)),
  ...offeredSpecies().map((name) => () => filterBy(name)),
];

function onkeydown(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const choices = filterChoices();
  if (step) list.highlighted = Math.max(Math.min(list.highlighted + step, choices.length - 1), 0);
  else if (event.key === "Enter" && choices.length) choices[Math.max(list.highlighted, 0)]?.();
  else if (event.key === "Escape") Object.assign(list, { text: "", species: "", highlighted: -1, isOut: false });
  else return;
  event.preventDefault();
  if (!step) event.target.blur();
  redraw();
}

const speciesRow = (name, isHighlighted) =>
  h(
    "li.with-species",
    { class: isHighlighted && "highlighted", onclick: () => filterBy(name) },
    h("span.name", h("span.hint", "Photos with "), name),
  );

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

const rows = memo((photos, species, id, highlighted) =>
  h(
    "ol#photos.rows",
    photos.map((photo, at) => [
      photo.visit.photos.length > 1 && photos[at - 1]?.visit !== photo.visit ? h("li.visit", photo.visit.id) : [],
      photoRow(photo, photo.id === id, at === highlighted),
    ]),
    species.map((name, at) => speciesRow(name, photos.length + at === highlighted)),
    !photos.length && !species.length && h("li.none", "No photo fits."),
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
      ),
      list.species && button("#species-filter.link", `Only photos with ${list.species} ✕`, () => filterBy("")),
    ),
    rows(listed(), offeredSpecies(), state.subject, list.highlighted),
  );
}
