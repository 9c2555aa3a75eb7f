// Placing the quadrat's four corners.
import { h } from "../core/dom.js";
import { button, select } from "../core/parts.js";
import { redraw } from "../core/state.js";
import { putToolAway, send } from "./actions.js";
import { current, isOpen } from "./current.js";

const REACH = [
  ["photo", "this photo"],
  ["visit", "this visit's photos"],
  ["unframed", "every photo with no frame"],
];
const form = { reach: "photo" };
// As shares of the photo. A camera on a stand sees much the same frame each time, so the last one is the next one's start.
let lastShares = [
  [0.1, 0.1],
  [0.9, 0.1],
  [0.9, 0.9],
  [0.1, 0.9],
];

export function toggleFrame() {
  if (current.tool === "frame") return putToolAway();
  if (!isOpen() || !current.photo.width) return;
  const { frame, width, height } = current.photo;
  const corners = (frame ?? lastShares.map(([x, y]) => [x * width, y * height])).map((corner) => [...corner]);
  Object.assign(current, { tool: "frame", corners, view: null });
  form.reach = "photo";
  redraw();
}

async function save(corners) {
  const { photo } = current;
  const shares = corners?.map(([x, y]) => [x / photo.width, y / photo.height]);
  const saved = await send(photo, { action: "frame", corners, reach: corners ? form.reach : "photo" });
  if (saved && shares) lastShares = shares;
  if (saved && current.photo.id === photo.id) putToolAway();
}

export const frameTools = () =>
  h(
    ".stage-tools",
    h("span", "Drag the corners to the inside of the frame. Use it for"),
    select(form, "reach", REACH),
    button("#save-frame.primary", "Save", () => save(current.corners)),
    current.photo.hasOwnFrame && button("#remove-frame", "Remove", () => save(null)),
    button("", "Cancel", putToolAway),
  );

/** What lies outside is dimmed, unless the map already does that. */
export function frameShape(dims) {
  const { frame, width, height } = current.photo;
  const corners = current.corners ?? frame;
  if (!corners) return null;
  const points = corners.join(" ");
  return h(
    "g#frame",
    dims && h("path.outside", { d: `M0,0 H${width} V${height} H0 Z M${points} Z` }),
    h("polygon.frame", { points }),
    current.corners?.map(([x, y], at) =>
      h(
        "g.corner",
        { "data-corner": at },
        ["ring", "centre"].map((part) => h(`path.dot.${part}`, { d: `M${x},${y} h0` })),
      ),
    ),
  );
}
