// Small pictures that can be enlarged, beside what they are being compared with.
import { h } from "../core/dom.js";
import { button } from "../core/parts.js";
import { picture } from "../core/picture.js";
import { state } from "../core/state.js";
import { moreLikeThis } from "../search/dialog.js";
import { openDialog } from "./dialog.js";

export const figure = (content, ...caption) => h("figure", content, h("figcaption", caption));

export const enlarge = (title, figures) =>
  openDialog("enlarged", title, (close) => [
    h(".side-by-side", figures),
    h(".row.end", button(".primary", "Close", close, { autofocus: true })),
  ]);

/** Searches the survey for a reference, once there is one to search. */
export const searchButton = (selector, reference) =>
  state.status.survey &&
  button(`${selector}.more-like-this`, "More like this", () => moreLikeThis({ reference, name: reference.species }));

export function largeReference(reference) {
  const { hash, species, name, credit, isMark } = reference;
  return figure(
    picture(`references/${hash}?large`, species),
    h("strong", species),
    h("span.hint", [isMark ? `A mark on ${name}` : name, credit].filter(Boolean).join(" · ")),
    searchButton(".small", reference),
  );
}

/** `shown()` gives the figures of the enlarged view. */
export const referenceButton = (reference, shown = () => [largeReference(reference)]) =>
  button(
    ".picture",
    picture(`references/${reference.hash}`, reference.species),
    () => enlarge(reference.species, shown()),
    { "aria-label": `Enlarge this reference of ${reference.species}` },
  );
