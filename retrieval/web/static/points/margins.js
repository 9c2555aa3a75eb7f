// The margins that the named points give so far, and what the next rounds should narrow most.
import { h } from "../core/dom.js";
import { bound, field, number, select, table } from "../core/parts.js";
import { Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
import { say } from "../core/state.js";

const MOST_ROWS = 12;
const QUIETLY = { rest: 2000, onError() {} };
export const focus = { species: "", by: "", wanted: 1 };

const differences = new Resource(() => focus.by && withQuery("margins", { change: focus.by }), QUIETLY);
// A comparison that can't be made yet falls back on the plain means.
const means = new Resource(() => (!focus.by || differences.error) && "margins", QUIETLY);
export const marginResources = [differences, means];

function morePointsNeeded({ margin, points }) {
  const wanted = Number(focus.wanted);
  if (!(wanted > 0)) return "";
  if (margin <= wanted) return "✓";
  const more = points * ((margin / wanted) ** 2 - 1); // a margin shrinks with the root of the count
  return number(Math.ceil(more / 10) * 10);
}

function marginTable() {
  const isChange = Boolean(differences.value);
  const isFocus = (row) => row.species === focus.species;
  const rows = (differences.value ?? means.value ?? [])
    .filter(({ margin }) => margin != null)
    .sort((first, second) => isFocus(second) - isFocus(first));
  if (!rows.length) return h("p.hint", "The margins appear here once some points are named.");
  const cells = (row) => [
    h("td.name", row.species, isChange && h(".hint", row[focus.by])),
    row.cover.toFixed(1),
    `± ${row.margin.toFixed(1)}`,
    morePointsNeeded(row),
  ];
  const headings = ["", isChange ? `Difference by ${focus.by}` : "Cover", "Margin", "More points"];
  return table("#margins", headings, rows.slice(0, MOST_ROWS).map(cells));
}

export function marginsPanel(names, columns) {
  const onChange = () => say("That counts from the next round of points.");
  const species = [["", "All alike"], ...names.map(({ name }) => [name, name])];
  const comparisons = [["", "None"], ...columns.map((name) => [name, name])];
  return [
    marginTable(),
    field(
      "Wanted margin, in points of cover",
      h("input.short", { ...bound(focus, "wanted"), type: "number", min: 0.1, step: 0.1 }),
    ),
    field("The species that matters most", select(focus, "species", species, onChange)),
    field("The comparison that matters most", select(focus, "by", comparisons, onChange)),
  ];
}
