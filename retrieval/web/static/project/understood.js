// What was understood of a project's inputs.
import { h } from "../core/dom.js";
import { counted, figures, number, table } from "../core/parts.js";

const MOST = 300;

/** A line that unfolds into its details. */
export function fold(summary, lines, isWarning = false) {
  if (!lines.length) return null;
  const more = lines.length > MOST && h("li.quiet", `and ${number(lines.length - MOST)} more`);
  return h(
    "details",
    { class: isWarning && "warning" },
    h("summary", summary),
    h(
      "ul",
      lines.slice(0, MOST).map((line) => h("li", line)),
      more,
    ),
  );
}

/** `isMatched` is false while there is no index yet to match the names against. */
export function checklistFolds({ matched, synonyms, missing }, isMatched = true) {
  const lacking = Object.entries(missing);
  if (!isMatched)
    return fold(`The checklist has ${counted(matched.length + lacking.length, "name")}`, [
      ...matched,
      ...Object.keys(missing),
    ]);
  return [
    fold(`${counted(matched.length, "checklist name")} with references`, matched),
    fold(
      `${counted(Object.keys(synonyms).length, "checklist name")} matched under another name`,
      Object.entries(synonyms).map(([listed, known]) => `${listed} = ${known}`),
    ),
    fold(
      `${counted(lacking.length, "checklist name")} with no references`,
      lacking.map(([name, near]) => (near.length ? `${name} (near: ${near.join("; ")})` : name)),
      true,
    ),
  ];
}

export const leftOutFolds = ({ withoutPhoto, unread }) => [
  fold(`${counted(withoutPhoto.length, "row")} of the plot sheet with no photo`, withoutPhoto, true),
  fold(
    `${counted(unread.length, "file")} that can't be used`,
    unread.map(({ path, reason }) => `${path}: ${reason}`),
    true,
  ),
];

function visitsTable(rows) {
  const cells = ({ id, photos, date, latitude, longitude, area }) => [
    id,
    photos,
    date,
    latitude != null && `${latitude.toFixed(4)}, ${longitude.toFixed(4)}`,
    area != null && `${area} m²`,
  ];
  return h(".scrolls", table("", ["Visit", "Photos", "Date", "Position", "Area"], rows.map(cells)));
}

export function understood({ result, notes }, settings) {
  const { photos, earlier, visits, rows, references, checklist, withoutRow, indexed } = result;
  const species = Object.entries(references);
  const count = species.reduce((sum, [, photos]) => sum + photos, 0);
  const isMatched = ["folder", "index"].includes(settings.references) && (species.length > 0 || indexed > 0);
  return [
    figures(
      [photos, photos === 1 ? "photo" : "photos"],
      earlier && [photos - earlier, "of them new"],
      [visits, visits === 1 ? "visit" : "visits"],
      species.length && [species.length, "species with references"],
      indexed && [indexed, "species in the index"],
    ),
    notes.map((note) => h("p.hint", note)),
    settings.sheet || rows.some(({ plot }) => plot)
      ? visitsTable(rows)
      : h("p.hint", "With no plot sheet, each photo is a visit of its own, dated by the camera."),
    fold(
      `${counted(count, "reference photo")}, by species`,
      species.map(([name, photos]) => `${name}: ${photos}`),
    ),
    checklist && checklistFolds(checklist, isMatched),
    fold(`${counted(withoutRow.length, "photo")} with no plot or date in the sheet`, withoutRow, true),
    leftOutFolds(result),
  ];
}
