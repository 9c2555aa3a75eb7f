// The photo under its cover map, with its marks. The wheel zooms, a drag moves, and a click asks what is there.
import { h } from "../core/dom.js";
import { button } from "../core/parts.js";
import { photoUrl } from "../core/picture.js";
import { redraw } from "../core/state.js";
import { showSearch } from "../search/dialog.js";
import { mark, putToolAway } from "./actions.js";
import { current, isReviewable, selectedRow, selectedTile, unshownHere } from "./current.js";
import { frameShape, frameTools } from "./frame.js";
import { neighbour } from "./list.js";

const CLICK_PIXELS = 5;
const MOST_ZOOM = 40;
export const MAPS = { all: "Map: all", one: "Map: selected", none: "Map: off" };
export const stage = { map: "all" };
let drag;

export function cycleMap() {
  const kinds = Object.keys(MAPS);
  stage.map = kinds[(kinds.indexOf(stage.map) + 1) % kinds.length];
  redraw();
}

function whole() {
  const { width, height } = current.photo;
  const margin = current.tool === "frame" ? Math.max(width, height) / 30 : 0;
  return [-margin, -margin, width + 2 * margin, height + 2 * margin];
}

function pointOf({ currentTarget, clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(currentTarget.getScreenCTM().inverse());
  return [x, y];
}

const within = (value, most) => Math.round(Math.min(Math.max(value, 0), most));

function boxBetween([x0, y0], [x1, y1]) {
  const { width, height } = current.photo;
  return [
    within(Math.min(x0, x1), width),
    within(Math.min(y0, y1), height),
    within(Math.max(x0, x1), width),
    within(Math.max(y0, y1), height),
  ];
}

function onpointerdown(event) {
  if (event.button) return;
  event.currentTarget.setPointerCapture(event.pointerId);
  const corner = event.target.closest(".corner")?.dataset.corner;
  const isBox = current.tool === "box" || (event.shiftKey && !current.tool);
  drag = { from: pointOf(event), onScreen: [event.clientX, event.clientY], corner, isBox, id: current.photo.id };
}

function onpointermove(event) {
  if (!drag) return;
  drag.hasMoved ||= Math.hypot(event.clientX - drag.onScreen[0], event.clientY - drag.onScreen[1]) > CLICK_PIXELS;
  const [x, y] = pointOf(event);
  if (drag.corner && current.corners) {
    current.corners[drag.corner] = [Math.round(x), Math.round(y)];
  } else if (drag.isBox && drag.hasMoved) {
    current.marking = boxBetween(drag.from, [x, y]);
  } else if (current.view && drag.hasMoved) {
    const [left, top, ...size] = current.view;
    current.view = [left + drag.from[0] - x, top + drag.from[1] - y, ...size];
  }
  redraw();
}

function onpointerup(event) {
  const ended = drag;
  const { id, width, height } = current.photo;
  drag = null;
  if (ended?.id !== id || current.tool === "frame" || !isReviewable()) return ended?.isBox && putToolAway();
  const [x, y] = ended.from;
  if (ended.isBox && ended.hasMoved) mark(boxBetween(ended.from, pointOf(event)));
  else if (!ended.hasMoved && x >= 0 && y >= 0 && x <= width && y <= height) mark(boxBetween(ended.from, ended.from));
}

function onwheel(event) {
  event.preventDefault();
  const [left, top, width, height] = current.view ?? whole();
  const [x, y] = pointOf(event);
  const full = whole();
  const factor = Math.max(
    Math.exp((Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 100)) / 400),
    full[2] / MOST_ZOOM / width,
  );
  const isWhole = width * factor >= full[2] && height * factor >= full[3];
  current.view = isWhole ? null : [x - (x - left) * factor, y - (y - top) * factor, width * factor, height * factor];
  redraw();
}

function onPicture(isPictureGone) {
  Object.assign(current, { pictureAt: performance.now(), isPictureGone });
  const next = neighbour(1);
  if (next?.width) new Image().src = photoUrl(next);
  redraw();
}

function shape(kind, [left, top, right, bottom], colour) {
  const isPoint = left === right && top === bottom;
  const style = { "--colour": colour };
  const part = (name) =>
    isPoint
      ? h(`path.dot.${name}`, { d: `M${left},${top} h0` })
      : h(`rect.${name}`, { x: left, y: top, width: right - left, height: bottom - top });
  return h("g", { class: kind, style }, part("under"), part("over"));
}

function mapUrl({ id, map }) {
  if (!map || stage.map === "none" || current.tool === "frame") return null;
  const kind = { ...(stage.map === "one" && { only: current.selected }), ...(current.showsOffer && { offered: 1 }) };
  return `map?${new URLSearchParams({ id, version: map.version, ...kind })}`;
}

/** The selected tile keeps its true colours, since that is the plant to be judged. */
function tinted({ width, height }, box) {
  const outline = ([left, top, right, bottom]) => `M${left},${top} H${right} V${bottom} H${left} Z`;
  return [[0, 0, width, height], box].filter(Boolean).map(outline).join(" ");
}

export function photoStage() {
  const { photo, tool } = current;
  const { width, height } = photo;
  if (photo.state === "waiting") return h(".stage.empty", "This photo is waiting to be scored.");
  if (photo.state === "failed") return h(".stage.empty", `This photo could not be used: ${photo.error}.`);
  const size = { width, height, preserveAspectRatio: "none" };
  const map = mapUrl(photo);
  const tile = tool ? null : selectedTile();
  const found = tool ? null : current.found;
  const saving = unshownHere().filter(({ action }) => action === "mark");
  const events = { onpointerdown, onpointermove, onpointerup, onpointercancel: () => (drag = null), onwheel };
  return h(
    ".stage",
    h(
      "svg#photo",
      {
        viewBox: (current.view ?? whole()).join(" "),
        class: tool,
        role: "img",
        "aria-label": `The photo ${photo.id}`,
        ...events,
      },
      h("image#picture", {
        key: photoUrl(photo),
        href: photoUrl(photo),
        ...size,
        onload: () => onPicture(false),
        onerror: () => onPicture(true),
      }),
      h(
        "clipPath#tinted",
        h("path", { d: tinted(photo, stage.map === "all" && (found ?? tile?.box)), "clip-rule": "evenodd" }),
      ),
      map && h("image#map", { key: photo.id, href: map, ...size, class: stage.map, "clip-path": "url(#tinted)" }),
      frameShape(!map),
      tile && shape(selectedRow().state === "unknown" ? "tile unknown" : "tile", tile.box),
      h(
        "g#marks",
        tool !== "frame" &&
          photo.marks.map(({ hash, box, colour }) =>
            shape(hash === current.shownMark ? "mark shown" : "mark", box, colour),
          ),
      ),
      h(
        "g",
        saving.map(({ box }) => shape("mark", box)),
      ),
      found && shape("found", found),
      current.marking && shape("mark marking", current.marking),
    ),
    current.isPictureGone &&
      h(".stage-note", "This photo has moved or changed. ", h("a", { href: "#project" }, "Find it again")),
    tool === "frame" && frameTools(),
    found &&
      h(
        ".stage-tools",
        h("span.wide-only", "The search found the place in the blue box."),
        button("#back-to-search", "Back to the search", showSearch),
      ),
    tool === "box" &&
      h(
        ".stage-tools",
        h("span", "Drag a box round one plant, or over bare ground."),
        button("", "Cancel", putToolAway),
      ),
  );
}
