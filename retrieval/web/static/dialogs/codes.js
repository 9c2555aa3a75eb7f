// Asking what the labels of points mean: a plant, a kind of ground, or no answer.
import { h } from "../core/dom.js";
import { bound, number, problem, select, submitting, table } from "../core/parts.js";
import { dialogButtons, openDialog } from "./dialog.js";

const KINDS = [
  ["plant", "A plant"],
  ["ground", "Ground"],
  ["no answer", "No answer"],
];
const HEADINGS = ["Label", "Points", "It is", "Name"];

/** Resolves to the kind and the name of each label that is new or was changed, or to undefined for Cancel. */
export function askCodes(codes, confirmLabel, refusal, earlier = {}) {
  const forms = codes.map((code) => {
    const [kind, name] = earlier[code.label] ?? [code.kind, code.name];
    return { kind, name };
  });

  function meanings() {
    const said = codes.map((code, at) => [code, forms[at]]);
    const news = said.filter(
      ([code, { kind, name }]) => kind && (code.is_new || kind !== code.kind || name !== code.name),
    );
    return Object.fromEntries(news.map(([{ label }, { kind, name }]) => [label, [kind, name]]));
  }

  function cells({ label, points, kind, near }, at) {
    const form = forms[at];
    const hasName = ["plant", "ground"].includes(form.kind);
    const nameField = { ...bound(form, "name"), placeholder: label, maxlength: 300, "aria-label": `Name for ${label}` };
    return [
      h("td.name", label),
      number(points),
      select(form, "kind", kind ? KINDS : [["", "Not known"], ...KINDS]),
      hasName && h("td", h("input", nameField), near && form.name !== near && h(".hint", `or ${near}?`)),
    ];
  }

  return openDialog("codes", "What do the labels mean?", (close) =>
    h(
      "form",
      { onsubmit: submitting(() => close(meanings())) },
      h(
        "p.hint",
        "The project remembers this, for the points that it has and for all later ones. A label that is not known counts as no answer.",
      ),
      h(".scrolls", table("#codes", HEADINGS, codes.map(cells))),
      problem(refusal),
      dialogButtons(close, confirmLabel),
    ),
  );
}
