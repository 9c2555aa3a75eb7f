// Reading points that were named in another program.
import { h } from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { checkbox, problem, submitting } from "../core/parts.js";
import { Latest } from "../core/requests.js";
import { redraw } from "../core/state.js";
import { pathField } from "../dialogs/files.js";

const form = { table: "", is_random: false };
const reading = new Latest();

function read() {
  reading.forget();
  reading.run((signal) => runJob("named", form, signal));
  redraw();
}

export const importForm = () =>
  h(
    "details",
    h("summary", "Points that you already have"),
    h(
      "form",
      { onsubmit: submitting(read) },
      pathField(form, "table", "File of points", "table", "From CoralNet, or a folder of CPCe's files."),
      checkbox(form, "is_random", "It is another table, of points placed at random or on a grid"),
      h(".row.end", h("button#read-points", { disabled: reading.isBusy }, "Read them")),
      problem(reading.error?.message),
      reading.value && h("p.caution", reading.value.result),
    ),
  );
