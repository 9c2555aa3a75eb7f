// How often the machine is wrong, and a methods paragraph that says so.
import { decide } from "../core/decide.js";
import { h } from "../core/dom.js";
import { runJob, settledRevision } from "../core/jobs.js";
import { bound, button, choices, counted, figures, number, problem, submitting, table } from "../core/parts.js";
import { Latest } from "../core/requests.js";
import { address, complain, say, state } from "../core/state.js";
import { overview } from "../core/survey.js";
import { confirmed } from "../dialogs/dialog.js";
import { pathField } from "../dialogs/files.js";

const TRUTHS = [
  ["blind", "The blind lists", "Made above, from the photos."],
  ["table", "Field lists", "A table of the species seen in each plot."],
  ["review", "My review", "Gives agreement only, not accuracy."],
];
const LEFT_OUT = {
  left_out: "left out, since their marks or points taught the machine",
  not_predicted: "in the lists only, and scored as nothing found",
};
const SPECIES_HEADINGS = ["Species", "Right", "Wrong", "Missed", "Precision", "Recall"];
const form = { count: 30, truth: "blind", table: "" };
const measuring = new Latest();
let measuredAt;

const sampled = () => state.visits.filter(({ photos }) => photos.some(({ sampled }) => sampled));
const isListed = ({ photos }) => photos.every(({ state }) => state !== "blind");

/** With nothing to compare with, there is still the methods paragraph. */
function measure() {
  const lacksTruth = { blind: !sampled().some(isListed), table: !form.table }[form.truth];
  const asked = { truth: lacksTruth ? "none" : form.truth, table: form.table };
  measuring.run((signal) => runJob("accuracy", asked, signal));
}

export function keepUp() {
  if (measuredAt === settledRevision() || !overview.isCurrent) return;
  measuredAt = settledRevision();
  measure();
}

const learn = () => runJob("lists", { table: form.table }).then((job) => job && say(job.result), complain);

async function giveUp() {
  const text =
    "The machine's findings are then shown for the visits that have no list, and those can never be listed blind.";
  if (await confirmed("Give up the rest of the sample?", text, "Give it up")) decide({ action: "unsample" });
}

function sample() {
  const visits = sampled();
  const next = visits.find((visit) => !isListed(visit));
  const { waiting } = state.status.survey;
  const link = (visit) => address("photos", visit.photos[0].id);
  return h(
    "section.box",
    h("h3", "A random sample, listed blind"),
    h(
      "p",
      "A reviewer who starts from the machine's list tends to share its mistakes. For an error rate that you can publish, list a random sample of visits yourself before you see what the machine found.",
    ),
    waiting > 0 && h("p.hint", `${counted(waiting, "photo")} can't be drawn until they are scored.`),
    h("p.hint", "Visits whose findings have been on screen can't be drawn, so the sample speaks only for the rest."),
    h(
      "form.row.wrap",
      { onsubmit: submitting(() => decide({ action: "sample", count: Number(form.count) })) },
      h("input.short", {
        ...bound(form, "count"),
        type: "number",
        min: 1,
        required: true,
        "aria-label": "Visits to draw",
      }),
      h("button#draw", { class: !visits.length && "primary" }, visits.length ? "Draw more visits" : "Draw visits"),
      h(
        "span#listed.quiet.grow",
        visits.length > 0 && `${visits.filter(isListed).length} of ${counted(visits.length, "visit")} listed`,
      ),
      next && button("#give-up", "Give up the rest…", giveUp),
      next && h("a#list-next.button.primary", { href: link(next) }, "List the next"),
    ),
    h(
      ".row.wrap",
      visits.map((visit) =>
        h("a.chip", { href: link(visit), class: isListed(visit) && "done" }, isListed(visit) && "✓ ", visit.id),
      ),
    ),
  );
}

const interval = (row, name) => row[`${name}_interval`]?.map((end) => end.toFixed(2)).join(" to ");

function rateCell(row, name) {
  if (row[name] == null) return h("td");
  const [low, high] = row[`${name}_interval`];
  return h(
    "td.rate",
    h("span.interval", { style: { "--low": low, "--high": high, "--value": row[name] } }),
    row[name].toFixed(2),
    h("span.hint", ` (${interval(row, name)})`),
  );
}

const speciesCells = ([name, row]) => [
  name,
  ...[row.right, row.wrong, row.missed].map(number),
  rateCell(row, "precision"),
  rateCell(row, "recall"),
];

function rates({ metrics, warning }) {
  const overall = (name) => [
    metrics[name].toFixed(2),
    `${warning ? `agreement in ${name}` : name}${interval(metrics, name) ? ` (${interval(metrics, name)})` : ""}`,
  ];
  return h(
    "#rates",
    warning && h("p.caution", warning),
    figures(
      [metrics.plots, metrics.plots === 1 ? "visit" : "visits"],
      overall("precision"),
      overall("recall"),
      metrics.cover && [metrics.cover.mean_error.toFixed(1), "points of error in cover"],
    ),
    h(
      "p.hint",
      "Precision is the share of the machine's findings that are right. Recall is the share of the species present that it found. The ranges are 95% intervals.",
    ),
    Object.entries(LEFT_OUT).map(
      ([key, why]) => metrics[key] > 0 && h("p.hint", `${counted(metrics[key], "visit")} ${why}.`),
    ),
    h(".scrolls", table("", SPECIES_HEADINGS, Object.entries(metrics.by_species).map(speciesCells))),
  );
}

const copy = (text) => navigator.clipboard.writeText(text).then(() => say("The paragraph is copied."), complain);

export function view() {
  const result = measuring.value?.result;
  return h(
    "main.page",
    h(
      ".column",
      h(".title", h("h2", "Accuracy"), h("span.hint", "How often the machine is wrong on your own photos")),
      sample(),
      h(
        "section.box",
        h("h3", "Compare the machine with"),
        choices(form, "truth", TRUTHS, measure),
        form.truth === "table" &&
          h(
            "form",
            { onsubmit: submitting(measure) },
            pathField(form, "table", "Table of field lists", "table", "A row for each plot and species."),
            h(
              "p.hint",
              "The lists can also teach how readily to report each species. No visit learns from its own list.",
            ),
            h(".row.end", button("#teach-lists", "Learn from them", learn), h("button#measure.primary", "Compare")),
          ),
        problem(measuring.error?.message),
        result?.metrics
          ? rates(result)
          : form.truth === "blind" &&
              result &&
              h("p.hint", "The error rates appear here once a visit has been listed."),
      ),
      result &&
        h(
          "section.box",
          h("h3", "Methods"),
          h("p#methods.methods", result.methods),
          h(
            ".row.end",
            button("", "Copy the paragraph", () => copy(result.methods)),
          ),
        ),
    ),
  );
}
