// "More like this": the likest places of the survey, a page at a time, to be ticked and ranked again.
import { h } from "../core/dom.js";
import { button, checkbox, counted, kbd, number, problem, tabs } from "../core/parts.js";
import { crop, picture, placeUrl } from "../core/picture.js";
import { redraw, state } from "../core/state.js";
import { openDialog } from "../dialogs/dialog.js";
import { askName } from "../dialogs/name.js";
import { openPhoto } from "../review/current.js";
import * as now from "./search.js";
import { PAGE, results, search } from "./search.js";

const SHOWN_WIDTHS = 1.4;

/** `query` is `{ photo, box }` or `{ reference }`, and may have the `name` of what it shows. */
export function moreLikeThis(query) {
  now.begin(query);
  return showSearch();
}

export async function showSearch() {
  const outcome = await openDialog("similar", "More like this", view);
  if (outcome === "save") return nameAndSave();
  results.stop();
  if (outcome?.photo) openPhoto(outcome.photo.id, "", outcome.box);
}

async function nameAndSave() {
  const { name } = search.query;
  const title = `Mark ${counted(now.ticked(true).length, "place")} as what?`;
  const chosen = await askName(title, { likely: name ? [name] : [], usual: name, backgrounds: true });
  if (chosen) now.saveRight(chosen);
  return showSearch();
}

const canSave = () => now.ticked(true).length > 0 && !search.isSaving;

function moveCursor(step) {
  const last = now.shownPlaces().length - 1;
  search.cursor = Math.max(Math.min(search.cursor + step, last), 0);
  redraw();
  const grid = document.querySelector("#places");
  grid.focus();
  grid.children[search.cursor]?.scrollIntoView({ block: "nearest" });
}

/** A key never ticks a place whose picture has yet to come. */
function tickAtCursor(isRight) {
  const place = now.shownPlaces()[search.cursor];
  if (!place || !document.querySelector("#places > [aria-current=true] img")) return;
  now.tick(place, isRight);
  if (isRight !== undefined) moveCursor(1);
}

function onKey(event, close) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const columns = () => getComputedStyle(document.querySelector("#places")).gridTemplateColumns.split(" ").length;
  const atCursor = now.shownPlaces()[search.cursor];
  const action = {
    arrowleft: () => moveCursor(-1),
    arrowright: () => moveCursor(1),
    arrowup: () => moveCursor(-columns()),
    arrowdown: () => moveCursor(columns()),
    a: () => tickAtCursor(true),
    r: () => tickAtCursor(false),
    backspace: () => tickAtCursor(undefined),
    o: () => atCursor && close(atCursor),
    g: () => now.hasNewTicks() && now.rankAgain(),
    n: () => now.turnPage(1),
    p: () => now.turnPage(-1),
    s: () => canSave() && close("save"),
  }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  event.stopPropagation(); // once the dialog has closed, the screen would take the same key for its own
  if (!event.repeat || event.key.startsWith("Arrow")) action();
}

/** The plant that was found often lies on the place's edge, so a little more is shown, with the place outlined. */
function withSurroundings({ photo, box }) {
  const [left, top, right, bottom] = box;
  const side = Math.min(Math.round((right - left) * SHOWN_WIDTHS), photo.width, photo.height);
  const start = (from, to, whole) => Math.min(Math.max(Math.round((from + to - side) / 2), 0), whole - side);
  const [x, y] = [start(left, right, photo.width), start(top, bottom, photo.height)];
  const inset = [top - y, x + side - right, y + side - bottom, left - x].map((pixels) => `${(100 * pixels) / side}%`);
  return [
    picture(placeUrl(photo, [x, y, x + side, y + side]), photo.id),
    h("span.edge", { style: { inset: inset.join(" ") } }),
  ];
}

function card(place, at, close) {
  const { photo, likeness } = place;
  const isRight = now.tickOf(place)?.isRight;
  const toggle = (verdict) => () => {
    search.cursor = at;
    now.tick(place, isRight === verdict ? undefined : verdict);
  };
  const pressed = (verdict, label) => ({ "aria-pressed": isRight === verdict, "aria-label": `${label}: ${photo.id}` });
  return h(
    ".place",
    {
      key: now.placeId(place),
      class: { true: "right", false: "wrong" }[isRight],
      "aria-current": at === search.cursor,
    },
    button(".picture", withSurroundings(place), toggle(true), { tabindex: -1 }),
    h(
      ".ticks",
      button(".tick-right", "✓", toggle(true), pressed(true, "Right")),
      button(".tick-wrong", "✗", toggle(false), pressed(false, "Wrong")),
    ),
    h(
      ".row",
      button(".link.grow", photo.id, () => close(place), { title: `Open ${photo.id} at this place` }),
      h("span.hint", { title: "Its likeness, which is at most 1" }, likeness.toFixed(2)),
    ),
  );
}

function emptyNote() {
  if (search.tab !== "unticked") return `Nothing is ticked ${search.tab} yet.`;
  if (results.value) return "The survey has no other place to show.";
  return state.offline || (!results.error && "Searching… The first search of a survey takes longer.");
}

function heading() {
  const { photo, box, reference, name } = search.query;
  const source = reference ? reference.name : photo.id;
  return h(
    "header.row",
    h(".query", reference ? picture(`references/${reference.hash}`, name) : crop(photo, box)),
    h(
      ".title.grow",
      h("strong.name", name ? `${name}, as in ${source}` : `A place in ${source}`),
      h("span.hint", "Tick the right places and the wrong ones, and rank again. Only Save changes the project."),
      h(
        "span.hint.wide-only",
        [kbd("A"), " right · ", kbd("R"), " wrong · ", kbd("⌫"), " neither · ", kbd("O"), " open its photo · "],
        "the arrows move",
      ),
    ),
  );
}

function controls() {
  const first = search.page * PAGE + 1;
  const count = results.value?.places.length;
  const options = [
    ["unticked", "Likest"],
    ["right", "Right", now.ticked(true).length],
    ["wrong", "Wrong", now.ticked(false).length],
  ];
  const turn = (step, label, name) =>
    button(".repeats", label, () => now.turnPage(step), { disabled: !now.canTurn(step), "aria-label": name });
  return h(
    ".row.wrap",
    tabs(search.tab, options, now.showTab),
    h(".grow", checkbox(search, "onePerPhoto", "One a photo", now.rankAgain)),
    h(
      ".pager",
      h("span.quiet", search.tab === "unticked" && count > 0 && `${number(first)} to ${number(first + count - 1)}`),
      turn(-1, ["← ", kbd("P")], "Previous page"),
      turn(1, ["→ ", kbd("N")], "Next page"),
    ),
  );
}

/** A button that is redrawn or disabled drops the keyboard, and the dialog's keys would then go nowhere. */
function keepKeyboard() {
  const focused = document.activeElement;
  if (!focused.closest("dialog.similar > div") || focused.disabled) document.querySelector("#places")?.focus();
}

function view(close) {
  // The dialog opens over any screen, so it keeps its resource up itself.
  queueMicrotask(() => {
    if (!document.querySelector("dialog.similar")) return;
    if (!state.offline) results.keepUp();
    keepKeyboard();
  });
  const places = now.shownPlaces();
  const unread = results.value?.unread;
  const saveLabel = [`Save ${now.ticked(true).length || "the right ones"} as marks… `, kbd("S")];
  return h(
    "div",
    { tabindex: -1, onkeydown: (event) => onKey(event, close) },
    heading(),
    controls(),
    problem(search.problem || results.error?.message),
    unread > 0 && h("p.caution", `${counted(unread, "photo is", "photos are")} out of reach, and not searched.`),
    h(
      "#places",
      {
        key: `${search.tab} ${search.page}`,
        tabindex: 0,
        autofocus: true,
        role: "group",
        "aria-label": "Places",
      },
      places.map((place, at) => card(place, at, close)),
      !places.length && h("p.none", emptyNote()),
    ),
    h(
      "footer.row.wrap.end",
      h("span#search-note.grow", { role: "status" }, search.isSaving ? "Saving…" : search.note),
      button("#close-search", "Close", close),
      button("#save-places", saveLabel, () => close("save"), { disabled: !canSave() }),
      button("#rank-again.primary", ["Rank again ", kbd("G")], now.rankAgain, { disabled: !now.hasNewTicks() }),
    ),
  );
}
