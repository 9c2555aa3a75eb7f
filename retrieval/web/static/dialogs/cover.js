// Asking for a cover, on any of the scales.
import { h } from "../core/dom.js";
import { button, field, problem, submitting, tabs } from "../core/parts.js";
import { get } from "../core/server.js";
import { redraw } from "../core/state.js";
import { dialogButtons, openDialog } from "./dialog.js";
import { answerInput } from "./text.js";

// `id` is the server's name for a scale. Each of `classes` has a button, and `finer` ones can only be typed.
const SCALES = [
  { id: "percent", label: "Percent", hint: "Your figure wins over the machine's, and is exported as yours." },
];

export async function loadScales() {
  for (const scale of await get("scales"))
    SCALES.push({ ...scale, hint: scale.finer.length > 0 && `You can also type ${scale.finer.join(", ")}.` });
}

const scaleOf = (id) => SCALES.find((scale) => scale.id === id);

function fits({ classes, finer = [] }, text) {
  if (classes) return [...classes.map(([name]) => name), ...finer].some((name) => name.toLowerCase() === text);
  const value = Number(text.replace("%", "").replace(",", "."));
  return value > 0 && value <= 100;
}

/** With percent open, what can only be a class is Braun-Blanquet's. */
function coverOf(text, open) {
  const cover = text.trim().toLowerCase();
  const possible = open.classes ? [open] : [open, scaleOf("braun-blanquet")];
  const scale = possible.find((candidate) => fits(candidate, cover));
  return scale && { cover, scale: scale.id };
}

/** A figure such as 5 fits several scales, so the dialog says how it will be taken. */
function meaning(text, open) {
  const typed = coverOf(text, open);
  if (!typed) return "";
  const { label, classes } = scaleOf(typed.scale);
  if (!classes) return `That is ${typed.cover.replace("%", "").trim()}% of the quadrat.`;
  const [, range] = classes.find(([name]) => name.toLowerCase() === typed.cover) ?? [];
  return `That is ${label} class ${typed.cover}${range ? `, or ${range}` : ""}.`;
}

/** Resolves to the text and its scale's id. Empty text goes back to the machine's figure. */
export function askCover(item, firstScale) {
  const form = { text: "", scale: scaleOf(firstScale) ?? SCALES[0], refused: null };
  const choose = (id) => {
    Object.assign(form, { scale: scaleOf(id), refused: null });
    redraw();
    document.getElementById("answer").focus();
  };
  return openDialog("beside", `Cover of ${item.name}`, (close) => {
    const { id, hint, classes } = form.scale;
    const save = (cover) => close({ cover, scale: id });
    const submit = () => {
      const typed = coverOf(form.text, form.scale);
      form.refused = form.text;
      typed ? close(typed) : redraw();
    };
    return h(
      "form",
      { onsubmit: submitting(submit) },
      tabs(
        id,
        SCALES.map(({ id, label }) => [id, label]),
        choose,
      ),
      field(
        classes ? "Class" : "Percent of the quadrat",
        answerInput(form, { required: true, inputmode: classes ? "text" : "decimal" }),
        hint,
      ),
      h("p#cover-meaning", meaning(form.text, form.scale)),
      form.refused === form.text &&
        problem(
          classes ? "That is not a class." : "Type more than 0 and at most 100. Reject a species that is not there.",
        ),
      classes &&
        h(
          ".classes",
          classes.map(([name, range]) => button("", [h("strong", name), h("small", range)], () => save(name))),
        ),
      item.cover?.source === "person" &&
        button("#machine-cover.link", "Go back to the machine's figure", () => save("")),
      dialogButtons(close, "Save"),
    );
  });
}
