// Asking for a name. Enter takes the highlighted one, and a name that nothing knows has to be chosen on purpose.
import { h } from "../core/dom.js";
import { button, submitting } from "../core/parts.js";
import { redraw, state } from "../core/state.js";
import { dialogButtons, openDialog } from "./dialog.js";
import { plain, search } from "./name_search.js";

const SOURCES = {
  index: "in the index",
  checklist: "on the checklist",
  used: "used in this survey",
  background: "background",
  genus: "the genus alone",
  respelt: "a new spelling",
  another: "it stays unnamed, and no species takes it",
};
export const ANOTHER_PLANT = "Another plant";
const usualBackgrounds = ["Soil", "Litter", "Rock"].map((name) => ({ name, source: "background" }));

/**
 * Resolves to `{ name, source }`. `likely` names are offered first, and `usual` is taken by Enter alone.
 * `instead` is a name that is being corrected. `alternative` has the `label` of a button, and is itself the answer
 * if that is pressed.
 */
export async function askName(title, { likely = [], usual, instead, backgrounds = false, above, alternative } = {}) {
  const known = candidates(likely, backgrounds).filter(({ name, means }) => (means ?? name) !== instead);
  let text = "",
    options,
    highlighted;

  function type(typed) {
    text = typed;
    const wanted = typed.trim().replace(/\s+/g, " ");
    if (wanted) {
      const found = search(known, wanted);
      const isRespelt = instead && plain(wanted) === plain(instead);
      const respelt = wanted === instead ? [] : [{ name: wanted, source: "respelt" }];
      options = isRespelt
        ? [...respelt, ...found]
        : [...found, ...(found[0]?.isSame ? [] : newNames(wanted, backgrounds))];
      highlighted = options[0] && !options[0].isGuess && !options[0].isNew && wanted !== instead ? 0 : -1;
    } else {
      options = known.filter(({ name, source }) => likely.includes(name) || source === "background").slice(0, 10);
      options.push(...known.filter(({ source }) => source === "another"));
      highlighted = options.findIndex(({ name }) => name === usual);
    }
  }

  function move(step) {
    highlighted = Math.max(Math.min(highlighted + step, options.length - 1), options.length ? 0 : -1);
    redraw();
  }

  /** Enter may highlight a guess, but never a new name, or a second Enter would save a typo. */
  function submit(close) {
    if (highlighted >= 0) close(options[highlighted]);
    else if (!options[0]?.isNew) move(1);
  }

  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step || (event.key === "Enter" && event.repeat)) event.preventDefault();
    if (step) move(step);
  };
  const oninput = ({ target }) => {
    type(target.value);
    redraw();
  };
  type("");
  const chosen = await openDialog("beside", title, (close) =>
    h(
      "form",
      { onsubmit: submitting(() => submit(close)) },
      above,
      h("input#answer", {
        value: text,
        oninput,
        onkeydown,
        autofocus: true,
        autocomplete: "off",
        spellcheck: "false",
        maxlength: 300,
        placeholder: "Type a few letters of each word",
        role: "combobox",
        "aria-label": title,
        "aria-expanded": true,
        "aria-controls": "suggestions",
        "aria-activedescendant": highlighted < 0 ? null : `suggestion-${highlighted}`,
      }),
      h(
        "ul#suggestions",
        { role: "listbox" },
        options.map((option, at) =>
          h(
            "li",
            {
              id: `suggestion-${at}`,
              role: "option",
              "aria-selected": at === highlighted,
              onclick: () => close(option),
            },
            h("span.name", option.isNew ? `“${option.name}”` : option.name),
            h("span.hint", note(option)),
          ),
        ),
      ),
      h(
        "p#answer-note.hint",
        text.trim() && highlighted < 0 && "No known name is spelt like that. Click one of these, or go to it with ↓.",
      ),
      dialogButtons(
        close,
        "Save",
        { disabled: !options.length || (highlighted < 0 && Boolean(options[0].isNew)) },
        alternative && button("#alternative", alternative.label, () => close(alternative)),
      ),
    ),
  );
  // The index hears of it only a moment later.
  if (chosen?.isNew && chosen.source === "background")
    usualBackgrounds.push({ name: chosen.name, source: "background" });
  return chosen;
}

function candidates(likely, backgrounds) {
  const byName = new Map(state.names.map((known) => [known.name, known]));
  const used = [...new Set([...likely, ...state.species])];
  const all = [...new Set([...used.map((name) => byName.get(name) ?? { name, source: "used" }), ...state.names])];
  if (!backgrounds) return all.filter(({ source }) => source !== "background");
  const spellings = new Set(state.names.map(({ name }) => name.toLowerCase()));
  const usual = usualBackgrounds.filter(({ name }) => !spellings.has(name.toLowerCase()));
  return [
    ...all.filter(({ name }) => !usual.some((ground) => ground.name === name)),
    ...usual,
    { name: ANOTHER_PLANT, source: "another" },
  ];
}

const newNames = (name, backgrounds) =>
  (backgrounds ? ["species", "background"] : ["species"]).map((source) => ({ name, source, isNew: true }));

function note({ source, means, isNew, isGuess }) {
  if (isNew) return `add as a new ${source}`;
  return isGuess ? "did you mean this?" : means ? `= ${means}` : SOURCES[source];
}
