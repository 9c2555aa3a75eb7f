// The search that is under way: its query, its ticks and its page. It lasts until the next begins, and only in this tab.
import { about, decide } from "../core/decide.js";
import { Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
import { redraw } from "../core/state.js";

export const PAGE = 18;

export const search = {
  query: null, // `{ photo, box, name }` or `{ reference, name }`
  ticks: new Map(), // by `placeId`, each a place with its `isRight`
  ranked: [], // the ticks that the list was ranked by. It stands still while others are made
  onePerPhoto: false,
  page: 0,
  tab: "unticked", // or "right" or "wrong"
  listed: [], // the places of those two tabs, which stay in view when a tick is taken back
  cursor: 0,
  isSaving: false,
  note: "",
  problem: "",
};

export const placeId = ({ photo, box }) => `${photo.key} ${box}`;
export const ticked = (isRight) => [...search.ticks.values()].filter((tick) => tick.isRight === isRight);
export const tickOf = (place) => search.ticks.get(placeId(place));
export const shownPlaces = () => (search.tab === "unticked" ? (results.value?.places ?? []) : search.listed);
export const hasNewTicks = () =>
  search.ranked.length !== search.ticks.size || search.ranked.some((tick) => tickOf(tick)?.isRight !== tick.isRight);

const pairOf = ({ photo, box }) => [photo.id, box];

function path() {
  const { query, ranked, page } = search;
  const given = query.reference ? ranked : [query, ...ranked];
  const wanted = {
    query: query.reference?.hash ?? pairOf(query),
    right: ranked.filter(({ isRight }) => isRight).map(pairOf),
    wrong: ranked.filter(({ isRight }) => !isRight).map(pairOf),
    one_per_photo: search.onePerPhoto,
    photos: about(...given.map(({ photo }) => photo)),
    start: page * PAGE,
    count: PAGE,
  };
  return withQuery("similar", { search: JSON.stringify(wanted) });
}

// No revision moves the list, or a scoring in the background would put another place under the pointer.
export const results = new Resource(path, { version: () => 0, onError() {} });

export function begin(query) {
  Object.assign(search, { query, ticks: new Map(), ranked: [], page: 0, tab: "unticked", cursor: 0 });
  Object.assign(search, { note: "", problem: "" });
}

function change(changes) {
  Object.assign(search, { note: "", problem: "" }, changes);
  redraw();
}

/** `isRight` is true, false, or undefined to take the tick back. */
export function tick(place, isRight) {
  if (isRight === undefined) search.ticks.delete(placeId(place));
  else search.ticks.set(placeId(place), { ...place, isRight });
  change({});
}

export const rankAgain = () => change({ ranked: [...search.ticks.values()], page: 0, tab: "unticked", cursor: 0 });
export const showTab = (tab) => change({ tab, listed: ticked(tab === "right"), cursor: 0 });
export const canTurn = (step) => search.tab === "unticked" && (step < 0 ? search.page > 0 : results.value?.hasMore);
export const turnPage = (step) => canTurn(step) && change({ page: search.page + step, cursor: 0 });

/** One step, so that one undo takes all the marks back. */
export async function saveRight({ name, source }) {
  const places = ticked(true);
  const action = {
    action: "marks",
    places: places.map(pairOf),
    photos: about(...places.map(({ photo }) => photo)),
    name,
    background: source === "background",
  };
  let problem = "";
  change({ isSaving: true });
  const reply = await decide(action, { onRefused: ({ message }) => (problem = message) });
  change({ isSaving: false, note: reply?.message ?? "", problem });
}
