// One dialog at a time. While it is open, no key is a command.
import { h } from "../core/dom.js";
import { keyOf } from "../core/input.js";
import { button, submitting } from "../core/parts.js";
import { redraw } from "../core/state.js";

let opened = 0;

/**
 * `view(close)` draws its content. Resolves to what `close` is given, or to undefined for Escape.
 * `answerFor(key)` gives the answer that a key stands for, if the dialog shows any keys.
 */
export function openDialog(kind, title, view, answerFor) {
  const key = ++opened;
  return new Promise((resolve) => {
    const close = (answer) => {
      redraw({ dialog: null });
      resolve(answer);
    };
    const oncancel = submitting(close);
    const mounted = (node) => node.showModal();
    const onkeydown = (event) => {
      const answer = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey) && answerFor?.(keyOf(event));
      if (!answer) return;
      event.preventDefault(); // or the key would be typed into a dialog that follows
      close(answer);
    };
    const properties = { key, mounted, oncancel, onkeydown, "aria-label": title };
    redraw({ dialog: () => h(`dialog.${kind}`, properties, h("h2", title), view(close)) });
  });
}

export const dialogButtons = (close, label, more = {}, first) =>
  h(".row.end", first, button("", "Cancel", close), label && h("button#confirm.primary", more, label));

export const confirmed = (title, text, label) =>
  openDialog("question", title, (close) =>
    h(
      "form",
      { onsubmit: submitting(() => close(true)) },
      h("p", text),
      dialogButtons(close, label, { autofocus: true }),
    ),
  );
