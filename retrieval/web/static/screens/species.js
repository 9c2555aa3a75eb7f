// Review by species: its best tile in every photo, to accept or reject in bulk.
import { about, decide } from "../core/decide.js";
import { h } from "../core/dom.js";
import { bound, button, counted, kbd, matches, pager, reveal, submitting, tabs } from "../core/parts.js";
import { picture, tileUrl } from "../core/picture.js";
import { Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
import { go, redraw, state } from "../core/state.js";
import { indexVersion } from "../core/survey.js";
import { enlarge, figure, largeReference, referenceButton } from "../dialogs/enlarged.js";
import { askName } from "../dialogs/name.js";
import { UNKNOWN, openPhoto } from "../review/current.js";

const PAGE = 48;
const MOST_LISTED = 300;
const REFERENCES = 4;
const GROUPS = [
  ["pending", "To check"],
  ["doubtful", "Doubtful"],
  ["accepted", "Accepted"],
  ["rejected", "Rejected"],
];
const BADGES = {
  accepted: "✓ accepted",
  added: "✓ added",
  rejected: "✗ rejected",
  "off-list": "off the list",
  disputed: "disputed",
  outside: "outside the frame",
  gone: "no longer found",
};
const HEADINGS = ["Not on the checklist", "To be named", "Found", "Only doubtful"]; // by `rank`
const filter = { text: "" };
let species = [];
// `dealt` are the cards of the open tab as they were laid out. They keep their places until the person moves on.
const gallery = {
  name: null,
  sightings: new Map(),
  group: "",
  dealt: [],
  page: 0,
  chosen: new Map(), // each with the state in which it was chosen
  last: 0,
};

// From a key until the next species' tiles have come, the page still shows those of the one before.
const isOpen = () => gallery.name === state.subject;
const inGroup = (group) => [...gallery.sightings.values()].filter((sighting) => sighting.group === group);
const onPage = () => gallery.dealt.slice(gallery.page * PAGE, (gallery.page + 1) * PAGE);
const latest = (card) => gallery.sightings.get(card.id) ?? { ...card, state: "gone" };
const isFound = ({ pending, accepted, rejected, unknown }) => Boolean(pending || accepted || rejected || unknown);
const rank = (counts) => [counts.offList, counts.unknown, isFound(counts), true].findIndex(Boolean);
const listed = () => species.filter(({ name }) => matches(name, filter.text));

const speciesCounts = new Resource(() => "species", {
  onReply: (all) => (species = all.toSorted((first, second) => rank(first) - rank(second))),
});
const sightings = new Resource(() => state.subject && withQuery("gallery", { name: state.subject }), {
  onReply: takeSightings,
});
const references = new Resource(
  () => gallery.name && withQuery("references", { species: gallery.name, count: REFERENCES }),
  { version: indexVersion },
);
export const resources = [speciesCounts, sightings, references];

const isSaving = ({ id }) =>
  sightings.unshownDecisions.some(({ name, photos }) => name === gallery.name && photos?.[id]);

function takeSightings(found) {
  gallery.sightings = new Map(found.map((sighting) => [sighting.id, sighting]));
  if (isOpen()) return;
  gallery.name = state.subject;
  const [firstFilled] = GROUPS.find(([group]) => inGroup(group).length) ?? GROUPS[0];
  deal(gallery.name === UNKNOWN ? "unknown" : firstFilled);
}

export function keepUp() {
  if (!state.subject && speciesCounts.value?.length) {
    const first = species.find(({ pending }) => pending) ?? species[0];
    go("species", gallery.name || first.name);
  }
  // A card keeps its place, but not once its photo has been drawn for the blind sample.
  const hidden = new Set(state.photos.filter((photo) => photo.state === "blind").map(({ id }) => id));
  if (gallery.dealt.some(({ id }) => hidden.has(id))) {
    gallery.dealt = gallery.dealt.filter(({ id }) => !hidden.has(id));
    turnTo(0);
  }
}

function deal(group) {
  Object.assign(gallery, { group, dealt: inGroup(group) });
  turnTo(0);
}

/** Only cards on the page can be chosen, so that nothing is decided unseen. */
function turnTo(page) {
  if (page < 0 || (page && page * PAGE >= gallery.dealt.length)) return;
  Object.assign(gallery, { page, chosen: new Map(), last: 0 });
  redraw();
}

function toggle(at, isRange) {
  const cards = onPage();
  const isOn = !gallery.chosen.has(cards[at].id);
  const from = isRange ? gallery.last : at;
  for (const card of cards.slice(Math.min(from, at), Math.max(from, at) + 1)) {
    if (isOn) gallery.chosen.set(card.id, latest(card).state);
    else gallery.chosen.delete(card.id);
  }
  gallery.last = at;
  redraw();
}

function chooseRest() {
  if (!isOpen()) return;
  const rest = onPage().filter(
    (card) => latest(card).group === gallery.group && latest(card).state !== "gone" && !isSaving(card),
  );
  gallery.chosen = new Map(gallery.chosen.size ? [] : rest.map((card) => [card.id, latest(card).state]));
  redraw();
}

function judge(verdict, to) {
  const { name } = gallery;
  const cards = onPage().filter(({ id }) => gallery.chosen.has(id));
  if (!isOpen() || !cards.length || name === UNKNOWN) return;
  const states = Object.fromEntries(cards.map(({ id }) => [id, gallery.chosen.get(id)]));
  gallery.chosen = new Map();
  decide({ action: "tiles", verdict, name, to, photos: about(...cards), states });
}

async function correct() {
  const chosen =
    isOpen() &&
    gallery.chosen.size &&
    (await askName(`What are these, if not ${gallery.name}?`, { instead: gallery.name }));
  if (chosen) judge("correct", chosen.name);
}

function step(by) {
  const open = state.subject || gallery.name; // the address names none until the tab has loaded
  const next = listed()[listed().findIndex(({ name }) => name === open) + by];
  if (next) go("species", next.name);
}

export const keys = () => ({
  ArrowUp: ["Previous species", () => step(-1)],
  ArrowDown: ["Next species", () => step(1)],
  ArrowLeft: ["Previous page", () => turnTo(gallery.page - 1)],
  ArrowRight: ["Next page", () => turnTo(gallery.page + 1)],
  s: ["Select the rest of the page, or none", chooseRest],
  a: ["Accept the selected tiles", () => judge("accept")],
  r: ["Reject the selected tiles", () => judge("reject")],
  c: ["Correct the selected tiles", correct],
  "/": ["Filter the species", () => document.getElementById("filter").select()],
});

const headingBefore = (counts, previous) =>
  (!previous || rank(previous) !== rank(counts)) &&
  h("li.heading", { class: counts.offList && "off-list" }, HEADINGS[rank(counts)]);

function speciesRow(counts) {
  const { name, pending, unknown, doubtful } = counts;
  return h(
    "li",
    {
      key: name === state.subject,
      mounted: reveal,
      "aria-current": name === state.subject,
      onclick: () => go("species", name),
      class: isFound(counts) && !pending && !unknown && "done",
    },
    h("span.name", name),
    h("span.badge", pending ?? unknown ?? (isFound(counts) ? "✓" : doubtful)),
  );
}

function speciesList() {
  const openFirst = () => {
    document.activeElement.blur();
    if (listed().length) go("species", listed()[0].name);
  };
  return h(
    "nav.list",
    { "aria-label": "Species" },
    h(
      "form.list-head",
      { onsubmit: submitting(openFirst) },
      h("input#filter", {
        ...bound(filter, "text"),
        placeholder: "Species  ( / )",
        "aria-label": "Filter the species",
        autocomplete: "off",
      }),
    ),
    h(
      "ol#species.rows",
      listed()
        .slice(0, MOST_LISTED)
        .map((counts, at, all) => [headingBefore(counts, all[at - 1]), speciesRow(counts)]),
      listed().length > MOST_LISTED && h("li.none", "Type a name to see the rest."),
    ),
  );
}

function card(dealt, at) {
  const { id, state: verdict, score, rival } = latest(dealt);
  const { name } = gallery;
  const url = tileUrl(dealt, dealt.box);
  const open = () => openPhoto(id, rival || name);
  const larger = () =>
    enlarge(`${name}?`, [
      figure(picture(`${url}&large`, id), h("strong", id)),
      ...(references.value ?? []).slice(0, 1).map(largeReference),
    ]);
  return h(
    "li.card",
    { class: verdict },
    h(
      "button.picture",
      {
        type: "button",
        "aria-pressed": gallery.chosen.has(id),
        "aria-label": id,
        onclick: (event) => (name === UNKNOWN ? open() : toggle(at, event.shiftKey)),
      },
      picture(url, id),
      h("span.badge", isSaving(dealt) ? "saving…" : BADGES[verdict]),
    ),
    button(".enlarge", "⤢", larger, { "aria-label": `Enlarge the tile of ${id}`, title: "Enlarge" }),
    h(
      ".row",
      button(".link.grow", id, open, { title: "Open this photo" }),
      name !== UNKNOWN && h("span.quiet", score?.toFixed(2)),
    ),
    rival && h("span.hint", `found as ${rival}`),
  );
}

function bulkBar() {
  const count = gallery.chosen.size;
  const disabled = !count;
  return h(
    "footer.bulk",
    button("#select-rest", [count ? "Select none " : "Select the rest ", kbd("S")], chooseRest),
    h("span#chosen.quiet.grow", count ? `${counted(count, "tile")} selected` : "Click tiles to select them"),
    button("#accept.good", ["Accept ", kbd("A")], () => judge("accept"), { disabled }),
    button("#reject.bad", ["Reject ", kbd("R")], () => judge("reject"), { disabled }),
    button("#correct", ["Correct ", kbd("C")], correct, { disabled }),
  );
}

function hint() {
  if (gallery.name === UNKNOWN) return "Vegetation that resembles nothing in the index. Open a photo to name it.";
  if (gallery.group === "doubtful")
    return "Here it was only a suggestion, or came second to another species. The best scores are first. Accepting it replaces that name, unless it has a plant of its own.";
  if (gallery.dealt.some(({ state }) => state === "off-list"))
    return "The checklist lacks this species. It is exported only where you accept it.";
  return "Its best tile in each photo, the surest first.";
}

function galleryView() {
  const { name, group, dealt, page } = gallery;
  const laidOut = new Set(dealt.map(({ id }) => id));
  const fresh = inGroup(group).filter(({ id }) => !laidOut.has(id)).length;
  return h(
    "section.gallery",
    { inert: !isOpen() },
    h(
      "header.gallery-head",
      h(".title.grow", h("h2#species-name", name), h("span.hint", hint())),
      h(
        ".references",
        references.value?.map((reference) => referenceButton(reference)),
      ),
    ),
    h(
      ".row.wrap.gallery-tabs",
      name !== UNKNOWN &&
        tabs(
          group,
          GROUPS.map(([value, label]) => [value, label, inGroup(value).length]),
          deal,
        ),
      h("span.grow", fresh > 0 && button("#fresh.link", `Show ${fresh} more`, () => deal(group))),
      pager(page, PAGE, dealt.length, turnTo),
    ),
    h(
      "ol#cards.cards",
      { key: `${name} ${group} ${page}` },
      onPage().map(card),
      !dealt.length && h("li.none", "Nothing is here."),
    ),
    name !== UNKNOWN && bulkBar(),
  );
}

export const view = () =>
  h("main.by-species", speciesList(), gallery.name ? galleryView() : h("p.none", "No species has been found yet."));
