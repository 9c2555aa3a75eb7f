// A place in a photo, under a cross: magnified, and beside that with as much of its surroundings as is wanted.
import { h } from "../core/dom.js";
import { photoUrl } from "../core/picture.js";

const MAGNIFICATION = 4;
const SPOT_SHARE = 1 / 6; // of the photo's longer side, that the server cuts out
const ROUND_A_BOX = 1.15;
const AT_ONCE = 2; // so that an answer never waits for a connection
const ahead = new Map(); // by address; holding a picture keeps it decoded
let loading = 0;

const spotUrl = ({ key, x, y, turn }) => `spots/${key}/${x},${y}?turn=${turn}`;

function cross(x, y, viewSide) {
  const gap = 0.02 * viewSide;
  const arm = 0.07 * viewSide;
  const arms = `M${x},${y - gap} v${-arm} M${x},${y + gap} v${arm} M${x - gap},${y} h${-arm} M${x + gap},${y} h${arm}`;
  return [h("path.under", { d: arms }), h("path.over", { d: arms })];
}

const outline = ([left, top, right, bottom]) =>
  h("rect.outline", { x: left, y: top, width: right - left, height: bottom - top });

const spotSide = ({ width, height }) => SPOT_SHARE * Math.max(width, height);

/** A point is about the very pixel. A place with a box is about the plant, which must show whole. */
const closeSide = (place) =>
  place.box ? Math.min(ROUND_A_BOX * (place.box[2] - place.box[0]), spotSide(place)) : spotSide(place) / MAGNIFICATION;

/** A square view whose units are the photo's pixels. */
function view(place, { key, label, left, top, side, image, onClick }) {
  const { x, y } = place.cross ?? place;
  const onclick = ({ currentTarget, clientX, clientY, detail }) => {
    const pixel = new DOMPoint(clientX, clientY).matrixTransform(currentTarget.getScreenCTM().inverse());
    if (detail === 1) onClick(place, Math.floor(pixel.x), Math.floor(pixel.y));
  };
  return h(
    "svg.spot",
    { key, viewBox: [left, top, side, side].join(" "), role: "img", "aria-label": label, onclick: onClick && onclick },
    image,
    place.box && outline(place.box),
    cross(x + 0.5, y + 0.5, side),
  );
}

/** The server's sharp cut-out, which has the place at its very middle. */
function spotView(place, side, label, onClick, mounted) {
  const corner = (squareSide) => [place.x + 0.5 - squareSide / 2, place.y + 0.5 - squareSide / 2];
  const cut = spotSide(place);
  const [x, y] = corner(cut);
  const [left, top] = corner(side);
  const image = h("image", { href: spotUrl(place), x, y, width: cut, height: cut, mounted });
  return view(place, { key: "spot", label, left, top, side, image, onClick });
}

/** A square of the photo, as a share of its longer side. Near an edge it is moved inward, and the cross is not. */
function photoView(place, share, label, onClick) {
  const { x, y, width, height } = place;
  const side = share * Math.max(width, height);
  const start = (at, whole) => (side > whole ? (whole - side) / 2 : Math.min(Math.max(at - side / 2, 0), whole - side));
  const image = h("image", { href: photoUrl(place), width, height, preserveAspectRatio: "none" });
  return view(place, { key: "photo", label, left: start(x, width), top: start(y, height), side, image, onClick });
}

export const WIDTHS = [
  (place, onClick) => spotView(place, spotSide(place), "The place with its surroundings", onClick),
  (place, onClick) => photoView(place, 0.45, "The place in a wider view", onClick),
  (place, onClick) => photoView(place, 1, "The place in the whole photo", onClick),
];

/** `mounted` is given the image of the magnified view, which is shown at every width. */
export const placeViews = (place, width, mounted, onClick) => [
  spotView(place, closeSide(place), "The place, magnified", onClick, mounted),
  WIDTHS[width](place, onClick),
];

/** The addresses of the pictures that the views need at this width. */
export const picturesOf = (place, width) => [spotUrl(place), ...(width ? [photoUrl(place)] : [])];

export function loadAhead(wanted) {
  for (const url of ahead.keys()) if (!wanted.includes(url)) ahead.delete(url);
  for (const url of wanted) if (!ahead.has(url)) ahead.set(url, new Image());
  loadNext();
}

function loadNext() {
  for (const [url, image] of ahead) {
    if (image.src || loading >= AT_ONCE) continue;
    loading += 1;
    image.onload = image.onerror = () => {
      loading -= 1;
      loadNext();
    };
    image.src = url;
  }
}
