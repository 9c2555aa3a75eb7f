// A place in a photo, under a cross: magnified, and beside that with as much of its surroundings as is wanted.
import { h } from "../core/dom.js";
import { photoUrl } from "../core/picture.js";

const MAGNIFICATION = 4;
const PICTURES_AHEAD = 8;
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

/** The server's sharp cut-out, which has the place at its very middle. */
function spotView(place, zoom, label, mounted) {
  const side = 100 / zoom;
  const corner = 50 - side / 2;
  return h(
    "svg.spot",
    { key: "spot", viewBox: `${corner} ${corner} ${side} ${side}`, role: "img", "aria-label": label },
    h("image", { href: spotUrl(place), width: 100, height: 100, mounted }),
    cross(50, 50, side),
  );
}

/** A square of the photo, as a share of its longer side. Near an edge it is moved inward, and the cross is not. */
function photoView(place, share, label) {
  const { x, y, width, height } = place;
  const side = share * Math.max(width, height);
  const start = (at, whole) => (side > whole ? (whole - side) / 2 : Math.min(Math.max(at - side / 2, 0), whole - side));
  return h(
    "svg.spot",
    {
      key: "photo",
      viewBox: [start(x, width), start(y, height), side, side].join(" "),
      role: "img",
      "aria-label": label,
    },
    h("image", { href: photoUrl(place), width, height, preserveAspectRatio: "none" }),
    cross(x + 0.5, y + 0.5, side),
  );
}

export const WIDTHS = [
  (place) => spotView(place, 1, "The place with its surroundings"),
  (place) => photoView(place, 0.45, "The place in a wider view"),
  (place) => photoView(place, 1, "The place in the whole photo"),
];

/** `mounted` is given the image of the magnified view, which is shown at every width. */
export const placeViews = (place, width, mounted) => [
  spotView(place, MAGNIFICATION, "The place, magnified", mounted),
  WIDTHS[width](place),
];

export function loadAhead(places) {
  const wanted = places.slice(0, PICTURES_AHEAD).map(spotUrl);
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
