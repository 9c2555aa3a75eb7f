// The number of species met, against the number of answers.
import { h } from "../core/dom.js";
import { counted, number } from "../core/parts.js";

const [WIDTH, HEIGHT] = [240, 104];
const [LEFT, RIGHT, TOP, BOTTOM] = [26, 236, 8, 86];

/** `curve` has the number met after each answer. */
export function speciesCurve(curve) {
  const most = Math.max(curve.at(-1), 1);
  const xOf = (answers) => LEFT + ((RIGHT - LEFT) * answers) / curve.length;
  const yOf = (species) => BOTTOM - ((BOTTOM - TOP) * species) / most;
  const rises = curve.map((species, at) => (species === curve[at - 1] ? "" : `H${xOf(at + 1)} V${yOf(species)}`));
  const label = (x, y, text) => h("text", { x, y, "text-anchor": "end" }, text);
  return h(
    "svg#curve",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": `${counted(curve.at(-1), "species", "species")} met in ${counted(curve.length, "answer")}`,
    },
    h("path.axes", { d: `M${LEFT},${TOP} V${BOTTOM} H${RIGHT}` }),
    h("path.met", { d: `M${LEFT},${BOTTOM} ${rises.join(" ")} H${RIGHT}` }),
    label(LEFT - 5, TOP + 4, number(most)),
    label(LEFT - 5, BOTTOM + 4, "0"),
    label(RIGHT, HEIGHT - 3, counted(curve.length, "answer")),
  );
}
