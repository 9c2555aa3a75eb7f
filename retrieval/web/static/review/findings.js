// The open photo's species, the rest of its cover, and its marks.
import { h } from "../core/dom.js";
import { button, counted, percent, reveal, swatch } from "../core/parts.js";
import { crop } from "../core/picture.js";
import { redraw } from "../core/state.js";
import { moreLikeThis } from "../search/dialog.js";
import { unmark } from "./actions.js";
import { current, isSaving, select, zoomTo } from "./current.js";
import { offerNote } from "./offers.js";

const STATES = {
  pending: "to check",
  unsure: "unsure",
  "off-list": "off the list",
  accepted: "✓ accepted",
  added: "✓ added",
  rejected: "✗ rejected",
  disputed: "disputed",
  outside: "outside the frame",
  gone: "no longer found",
};
const APART = {
  "off-list": "Not on the checklist · exported only if you accept it",
  unsure: "Suggestions · exported only if you accept one",
  unknown: "With no name yet",
};

function coverText({ cover: { percent: value, source }, typedClass }) {
  if (source !== "person") return percent(value);
  const typed = typedClass ? `class ${typedClass}` : `${Number(value.toFixed(1))}%`;
  return h("strong", { title: "Typed by a person" }, typed);
}

function speciesRow(row) {
  const { name, state, score, cover, colour, correctedTo, reviewer } = row;
  const isCurrent = name === current.selected;
  const label = state === "unknown" ? counted(row.tiles.length, "place") : correctedTo ? "✗ corrected" : STATES[state];
  return h(
    "li.species",
    {
      key: isCurrent,
      mounted: reveal,
      class: state,
      "data-key": row.key,
      "aria-current": isCurrent,
      onclick: () => select(name),
    },
    colour ? swatch(colour) : h("span.swatch.hollow"),
    h("span.name", name, score != null && h("span.score.hint", { title: "Its score" }, score.toFixed(2))),
    h("span.cover", cover && coverText(row)),
    h("span.badge", { title: reviewer ? `By ${reviewer}` : null }, isSaving(name) ? "saving…" : label),
  );
}

const shareRow = ({ name, colour, percent: value }) =>
  h("li.share", swatch(colour), h("span.name", name), h("span.cover", percent(value)), h("span.badge"));

function placeOf([left, top, right, bottom], { width, height }) {
  const middle = (from, to, whole) => `${Math.round((50 * (from + to)) / whole)}%`;
  return `${left === right ? "point" : "box"} ${middle(left, right, width)} across, ${middle(top, bottom, height)} down`;
}

function markRow({ hash, name, box, colour, author }) {
  const point = (shownMark) => () => {
    current.shownMark = shownMark;
    redraw();
  };
  const onclick = ({ target }) => {
    if (!target.closest("button.link")) zoomTo(box);
    redraw();
  };
  const place = placeOf(box, current.photo);
  return h(
    "li.mark",
    { onclick, onmouseenter: point(hash), onmouseleave: point("") },
    h("span.swatch", { class: box[0] === box[2] ? "round" : "square", style: { "--colour": colour } }),
    h("button.picture", { type: "button", "aria-label": `Zoom to the ${place}` }, crop(current.photo, box)),
    h("span.name", name, h("span.hint", [place, author].filter(Boolean).join(" · "))),
    button(".link", "More", () => moreLikeThis({ photo: current.photo, box, name }), {
      title: "More like this",
      "aria-label": `More like this mark of ${name}, the ${place}`,
    }),
    button(".link", "Remove", () => unmark(hash), { "aria-label": `Remove this mark of ${name}, the ${place}` }),
  );
}

export function findings() {
  const {
    rows,
    photo: { id, map, marks, sampled },
  } = current;
  return h(
    ".findings",
    { key: id },
    current.photo.conflicts.map((text) => h("p.notice.conflict", text)),
    offerNote(),
    h(
      "ol#items.rows",
      { "data-photo": id },
      rows.map((row, at) => [
        row.group !== (rows[at - 1]?.group ?? "") && h("li.heading", { class: row.group }, APART[row.group]),
        speciesRow(row),
      ]),
      !rows.length && h("li.none", "Nothing was found. Click a plant to name it, or add what you see."),
    ),
    map &&
      h(
        "ol#shares.rows",
        h("li.heading", { title: map.note }, `Plants cover ${percent(map.total)}, as seen from above`),
        map.others.map(shareRow),
      ),
    marks.length > 0 &&
      h("ol#mark-list.rows", h("li.heading", `${counted(marks.length, "mark")} on this photo`), marks.map(markRow)),
    !marks.length &&
      !sampled &&
      rows.length > 0 &&
      h("p.none.hint", "Click a missed or wrongly tinted plant on the photo to name it."),
  );
}
