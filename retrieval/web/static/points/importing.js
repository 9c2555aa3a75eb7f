// Reading points that were named in another program, and saying what their labels mean.
import { decide } from "../core/decide.js";
import { h } from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { button, checkbox, problem, submitting } from "../core/parts.js";
import { Latest } from "../core/requests.js";
import { redraw } from "../core/state.js";
import { askCodes } from "../dialogs/codes.js";
import { pathField } from "../dialogs/files.js";

const form = { table: "", is_random: false };
const reading = new Latest();

function start(work) {
  reading.forget();
  reading.run(work);
  redraw();
}

/** Resolves to whether the meanings were saved. If they are refused, the dialog comes back as it was filled in. */
async function settle(codes, confirmLabel) {
  let meanings, refusal;
  for (;;) {
    meanings = await askCodes(codes, confirmLabel, refusal, meanings);
    if (!meanings) return false;
    if (!Object.keys(meanings).length) return true;
    if (await decide({ action: "codes", meanings }, { onRefused: (error) => (refusal = error.message) })) return true;
  }
}

/** The labels come first, so that no ground is ever taught as a plant. */
async function readFile(signal) {
  const asked = { ...form };
  const codes = (await runJob("codes", asked, signal))?.result;
  if (!codes) return "";
  const isSettled = codes.every((code) => code.kind && !code.is_new) || (await settle(codes, "Read the points"));
  return isSettled ? (await runJob("named", asked, signal))?.result : "";
}

async function changeCodes(signal) {
  const codes = (await runJob("codes", { table: null }, signal))?.result;
  if (codes?.length === 0) return "No point has a label yet.";
  if (codes) await settle(codes, "Save");
  return "";
}

export const importForm = () =>
  h(
    "details",
    h("summary", "Points that you already have"),
    h(
      "form",
      { onsubmit: submitting(() => start(readFile)) },
      pathField(form, "table", "File of points", "table", "A table, CoralNet's export, or a folder of CPCe's files."),
      checkbox(form, "is_random", "The points lie at random or on a grid, and a person named each"),
      h(
        ".row.end.wrap",
        button("#change-codes.link", "What the labels mean…", () => start(changeCodes), { disabled: reading.isBusy }),
        h("button#read-points", { disabled: reading.isBusy }, "Read them"),
      ),
      problem(reading.error?.message),
      reading.value && h("p#reading.caution", reading.value),
    ),
  );
