// What a person has had the chance to see. Finishing a photo accepts nothing else.

// Nobody has looked at what has been on screen for less than this.
const GLANCE = 400;
const LEAST_SHARE_IN_SIGHT = 0.6;
let photoId;
const inSightSince = new Map(); // by the row's key
const seen = new Set();

export const isSeen = (since) => performance.now() - since >= GLANCE;
export const isRowInSight = ({ key }) => inSightSince.has(key);
export const isRowSeen = ({ key }) => seen.has(key) || isSeen(inSightSince.get(key));
export const rowNode = ({ key }) => document.querySelector(`#items [data-key="${CSS.escape(key)}"]`);

function isInSight(node) {
  const row = node.getBoundingClientRect();
  const list = node.closest(".findings").getBoundingClientRect();
  const shown = Math.min(row.bottom, list.bottom) - Math.max(row.top, list.top);
  return shown > LEAST_SHARE_IN_SIGHT * Math.min(row.height, list.height);
}

/** Call it whenever rows may have moved. */
export function watchRows() {
  const id = document.getElementById("items")?.dataset.photo;
  if (id && id !== photoId) {
    photoId = id;
    inSightSince.clear();
    seen.clear();
  }
  const keys = [...document.querySelectorAll("#items [data-key]")].filter(isInSight).map((node) => node.dataset.key);
  for (const [key, since] of inSightSince) {
    if (isSeen(since)) seen.add(key);
    if (!keys.includes(key)) inSightSince.delete(key);
  }
  for (const key of keys) if (!inSightSince.has(key)) inSightSince.set(key, performance.now());
}
