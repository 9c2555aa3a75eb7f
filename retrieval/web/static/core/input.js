// Where keys and clicks go. They act on what is on screen, or not at all.
import { state } from "./state.js";

const KEY_LABELS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", " ": "Space" };
const FIELDS = "input:not([type=checkbox], [type=radio]), select, textarea";
let lastPress; // of a key or of the pointer
let dialogAtFirstPress;

/** When the key or click that is being handled was made. On a busy computer that can be well before now. */
export const pressedAt = () => lastPress?.timeStamp ?? -Infinity;

/** In a table of keys, a capital letter is that letter with Shift. */
export const keyLabel = (key) => KEY_LABELS[key] ?? (/^[A-Z]$/.test(key) ? `⇧${key}` : key.toUpperCase());

export function keyOf({ key, shiftKey, ctrlKey, metaKey }) {
  const letter = key.toLowerCase();
  if (ctrlKey || metaKey) return { z: shiftKey ? "y" : "u", y: "y" }[letter];
  if (!/^[a-z]$/.test(letter)) return key;
  return shiftKey ? letter.toUpperCase() : letter; // whatever Caps Lock says
}

function onKey(event, keys) {
  const isTyping = event.target.matches(FIELDS);
  if (isTyping && event.key === "Escape" && !state.dialog) event.target.blur();
  if (!state.screen || state.dialog || isTyping || event.altKey) return;
  const key = keyOf(event);
  const [, action] = keys()[key] ?? [];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) action();
}

// The second click of a double click would fall on whatever the first one brought up.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("button:not(.repeats), [role=option]")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

// Its press would also take the keyboard from a dialog that the first one opened.
function keepFocusInDialog(event) {
  if (event.detail < 2) dialogAtFirstPress = state.dialog;
  if (state.dialog !== dialogAtFirstPress || event.target.matches("dialog")) event.preventDefault();
}

// A held Enter would press a focused button again and again.
function ignoreHeldEnter(event) {
  if (event.repeat && event.key === "Enter" && event.target.matches("button:not(.repeats)")) event.preventDefault();
}

// A list that was chosen from with the mouse gives the keyboard back. One that is being typed in must keep it,
// or the rest of the word would be taken for commands.
function leaveClickedList({ target }) {
  if (target.matches("select") && lastPress?.type === "pointerdown") target.blur();
}

/** `keys()` gives the table of keys that holds now: for each key, its label and its action. */
export function listenForInput(keys) {
  const first = { capture: true };
  for (const press of ["keydown", "pointerdown"]) addEventListener(press, (event) => (lastPress = event), first);
  addEventListener("keydown", ignoreHeldEnter, first);
  addEventListener("keydown", (event) => onKey(event, keys));
  addEventListener("click", ignoreSecondClick, first);
  addEventListener("mousedown", keepFocusInDialog, first);
  addEventListener("change", leaveClickedList);
}
