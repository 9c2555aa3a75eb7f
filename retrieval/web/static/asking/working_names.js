// The plants that have only a working name, and giving them their real ones.
import { allSaved } from "../core/decide.js";
import { h } from "../core/dom.js";
import { keyLabel } from "../core/input.js";
import { button, kbd } from "../core/parts.js";
import { picture } from "../core/picture.js";
import { complain, go, say, state } from "../core/state.js";
import { renameOrMerge } from "../dialogs/asking_first.js";
import { dialogButtons, openDialog } from "../dialogs/dialog.js";
import { askName } from "../dialogs/name.js";
import { askAfresh, naming } from "./queue.js";
import { completeness } from "./stopping.js";

const workingNames = () => completeness.last?.working ?? [];
const keyFor = (working) => naming.names.last?.find(({ name }) => name === working.name)?.key;
const pictureOf = ({ hash, species }) => picture(`references/${hash}`, species);

async function rename({ name, examples }) {
  const above = h(".examples", examples.map(pictureOf));
  const chosen = await askName(`What is ${name}?`, { instead: name, above });
  if (!chosen) return;
  const to = chosen.means ?? chosen.name;
  await allSaved();
  const job = await renameOrMerge(name, to).catch(complain);
  if (!job) return;
  askAfresh();
  if (state.screen === "ask" && state.subject === name) go("ask", to);
  say(job.result);
}

function card(working, onclick, more) {
  const key = keyFor(working);
  const caption = [key && kbd(keyLabel(key)), working.name];
  return button(".working", [working.examples.slice(0, 1).map(pictureOf), caption], onclick, {
    key: working.name,
    ...more,
  });
}

// A person who types the name too early would choose a plant at its space, and give it the rest of the name.
function ignoreSpace(event) {
  if (event.key === " ") event.preventDefault();
}

export async function chooseAndRename() {
  const names = workingNames();
  if (!names.length) return say("No plant has a working name. Press + to give one to the plant at the cross.");
  const cards = (close) => names.map((working, at) => card(working, () => close(working), { autofocus: at === 0 }));
  const view = (close) => [
    h("p.hint", "Press its key, or click it."),
    h(".working-names", { onkeydown: ignoreSpace, onkeyup: ignoreSpace }, cards(close)),
    dialogButtons(close),
  ];
  const withKey = (key) => names.find((working) => keyFor(working) === key);
  const choose = () => openDialog("question", "Which plant can you name now?", view, withKey);
  const chosen = names.length === 1 ? names[0] : await choose();
  if (chosen) await rename(chosen);
}

/** A reminder of what each looks like. A click on one is an answer, as its key is. */
export const workingNamesPanel = () =>
  workingNames().length > 0 &&
  h(
    "section#working-names",
    h(".row", h("h3.grow", "Working names"), button("#rename.small", ["Rename… ", kbd("⇧N")], chooseAndRename)),
    h(
      ".working-names",
      workingNames().map((working) => card(working, () => naming.answer({ name: working.name }), { tabindex: -1 })),
    ),
  );
