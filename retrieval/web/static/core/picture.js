// Pictures that load a few at a time, and only when they are in view.
// A browser opens six connections, so a gallery that took them all would make decisions wait.
import { h } from "./dom.js";

const AT_ONCE = 2;
const inView = new Set();
let loading = 0;

const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) isIntersecting ? inView.add(target) : inView.delete(target);
    loadMore();
  },
  { rootMargin: "300px" },
);

function loadMore() {
  for (const holder of inView) {
    if (loading >= AT_ONCE) return;
    forget(holder);
    loading += 1;
    const image = Object.assign(new Image(), { alt: holder.title, draggable: false, src: holder.getAttribute("src") });
    image
      .decode()
      .then(
        () => holder.replaceChildren(image),
        () => holder.replaceChildren("The photo is out of reach"),
      )
      .then(() => {
        loading -= 1;
        loadMore();
      });
  }
}

function forget(holder) {
  inView.delete(holder);
  watcher.unobserve(holder);
}

customElements.define(
  "queued-picture",
  class extends HTMLElement {
    connectedCallback() {
      watcher.observe(this);
    }

    disconnectedCallback() {
      forget(this);
    }
  },
);

export const picture = (src, title) => h("queued-picture", { key: src, src, title });
export const photoUrl = ({ key, turn }) => `photos/${key}?turn=${turn}`;
export const tileUrl = ({ key, turn }, box) => `photos/${key}/${(box ?? [0, 0, 0, 0]).join(",")}?turn=${turn}`;
export const placeUrl = ({ key, turn }, box) => `places/${key}/${box.join(",")}?turn=${turn}`;

/** A square round a box, cut from the photo that the page already has. */
export function crop(photo, [left, top, right, bottom], ...drawn) {
  const side = Math.max(right - left, bottom - top) || Math.max(photo.width, photo.height) / 8;
  const viewBox = [(left + right - side) / 2, (top + bottom - side) / 2, side, side].join(" ");
  return h(
    "svg.crop",
    { viewBox },
    h("image", { href: photoUrl(photo), width: photo.width, height: photo.height, preserveAspectRatio: "none" }),
    drawn,
  );
}
