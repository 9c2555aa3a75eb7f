// Asking for a line of text.
import { h } from "../core/dom.js";
import { bound, field, submitting } from "../core/parts.js";
import { dialogButtons, openDialog } from "./dialog.js";

export const answerInput = (form, more) =>
  h("input#answer", {
    ...bound(form, "text"),
    autofocus: true,
    autocomplete: "off",
    maxlength: 300,
    mounted: (node) => node.select(),
    ...more,
  });

export function askText(title, label, text, hint) {
  const form = { text };
  return openDialog("question", title, (close) =>
    h(
      "form",
      { onsubmit: submitting(() => close(form.text.trim())) },
      field(label, answerInput(form), hint),
      dialogButtons(close, "Save"),
    ),
  );
}
