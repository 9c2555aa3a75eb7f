// One photo of the contact sheet, with corners that can be dragged.
import { h } from "../core/dom.js";
import { button } from "../core/parts.js";
import { photoUrl } from "../core/picture.js";
import { redraw } from "../core/state.js";

const MARGIN = 1 / 30; // of the photo's longer side, so that a corner on its edge can be taken hold of
const START = [
  [0.1, 0.1],
  [0.9, 0.1],
  [0.9, 0.9],
  [0.1, 0.9],
];
const corrections = new Map(); // by photo: the corners that a person gave it, or null for "has no frame"
let drag;

export const previewUrl = ({ key, turn }) => `previews/${key}?turn=${turn}`;
const nameOf = ({ id, key, turn }) => `${id} ${key} ${turn}`;
export const cornersOf = (photo) => (corrections.has(nameOf(photo)) ? corrections.get(nameOf(photo)) : photo.corners);

function correct(photo, corners) {
  corrections.set(nameOf(photo), corners);
  redraw();
}

function toggleFrame(photo) {
  const start = photo.corners ?? START.map(([x, y]) => [x * photo.width, y * photo.height]);
  correct(photo, cornersOf(photo) ? null : start);
}

const clamped = (value, least, most) => Math.min(Math.max(value, least), most);

function dragging(photo) {
  return {
    onpointerdown(event) {
      const corner = event.target.closest(".corner")?.dataset.corner;
      if (event.button || !corner) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      drag = { photo, corner: Number(corner) };
    },
    onpointermove({ currentTarget, clientX, clientY }) {
      if (drag?.photo !== photo || !cornersOf(photo)) return;
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(currentTarget.getScreenCTM().inverse());
      const view = currentTarget.viewBox.baseVal;
      const place = [clamped(x, view.x, view.x + view.width), clamped(y, view.y, view.y + view.height)];
      correct(photo, cornersOf(photo).with(drag.corner, place.map(Math.round)));
    },
    onlostpointercapture: () => (drag = null),
  };
}

/** The photo with a margin, and any suggested corner that lies beyond it. */
function viewBox({ width, height, corners }) {
  const margin = MARGIN * Math.max(width, height);
  const xs = [0, width, ...(corners ?? []).map(([x]) => x)];
  const ys = [0, height, ...(corners ?? []).map(([, y]) => y)];
  const [left, top] = [Math.min(...xs) - margin, Math.min(...ys) - margin];
  return [left, top, Math.max(...xs) + margin - left, Math.max(...ys) + margin - top].join(" ");
}

function outline(corners) {
  const handle = ([x, y], at) =>
    h(
      "g.corner",
      { "data-corner": at },
      ["ring", "centre"].map((part) => h(`path.${part}`, { d: `M${x},${y} h0` })),
    );
  const points = corners.join(" ");
  return h("g", h("polygon.under", { points }), h("polygon.over", { points }), corners.map(handle));
}

function status(photo) {
  if (!cornersOf(photo)) return h("span.badge.warning", photo.corners ? "no frame" : "none found");
  if (cornersOf(photo) !== photo.corners) return h("span.badge", "yours");
  return h("span.badge", { title: "Confidence" }, photo.confidence.toFixed(2));
}

/** `onPicture(isShown)` is told when its picture has come, or has failed to. */
export function card(photo, { isEnlarged, toggleSize, onPicture }) {
  const { id, width, height } = photo;
  const corners = cornersOf(photo);
  const image = h("image", {
    href: isEnlarged ? photoUrl(photo) : previewUrl(photo),
    width,
    height,
    preserveAspectRatio: "none",
    onload: () => onPicture(true),
    onerror: () => onPicture(false),
  });
  const picture = { viewBox: viewBox(photo), role: "img", "aria-label": `The photo ${id}`, ...dragging(photo) };
  return h(
    "figure.frame-card",
    { "data-photo": id },
    h("svg", picture, image, corners && outline(corners)),
    h(
      "figcaption",
      h("span.name", { title: id }, id),
      status(photo),
      button(".small.toggle", corners ? "Has no frame" : "Add a frame", () => toggleFrame(photo)),
      button(".small.size", isEnlarged ? "Back" : "Enlarge", toggleSize),
    ),
  );
}
