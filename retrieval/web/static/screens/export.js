// Downloading the results.
import { unsaved } from "../core/decide.js";
import { h } from "../core/dom.js";
import { isRunning, runJob } from "../core/jobs.js";
import { bound, checkbox, choices, counted, field, number, problem, select, submitting } from "../core/parts.js";
import { Latest, Resource } from "../core/requests.js";
import { state } from "../core/state.js";

const VALUES = [
  ["presence", "Presence"],
  ["cover", "Cover in percent"],
  ["braun-blanquet", "Braun-Blanquet classes"],
];
const GRAINS = [
  ["visit", "Visit"],
  ["photo", "Photo"],
];
const SOURCES = [
  ["sheet", "From the plot sheet only"],
  ["exif", "From the sheet, or else the camera"],
  ["none", "None"],
];
const ROUNDING = [
  ["", "Exact"],
  ["0.001", "To 0.001° (about 100 m)"],
  ["0.01", "To 0.01° (about 1 km)"],
  ["0.1", "To 0.1° (about 10 km)"],
];
const LICENCES = [
  ["", "Choose one…"],
  ["CC0", "CC0: public domain"],
  ["CC-BY", "CC BY: with credit"],
  ["CC-BY-NC", "CC BY-NC: with credit, non-commercial"],
];
const form = {
  format: "xlsx",
  by: "visit",
  values: "",
  reviewed_only: false,
  source: "sheet",
  rounding: "",
  title: "",
  contact: "",
  licence: "",
  date: "",
};
const formats = new Resource(() => "export-formats", { version: () => 0 });
const exporting = new Latest();
let askedAt; // the survey's revision

export const resources = [formats];

const changed = () => exporting.forget();

/** A file is on offer only while the survey is as it was when the file was written. */
const isCurrent = (revision) => !unsaved().length && revision >= state.revision;
const offered = () => (exporting.value?.result.every(({ revision }) => isCurrent(revision)) ? exporting.value : null);

/** Whether the chosen format has this option. The server passes on no others. */
const takes = (option) => formats.last.find(({ name }) => name === form.format).options.includes(option);
const values = () => form.values || (state.photos.some(({ hasCover }) => hasCover) ? "cover" : "presence");

async function download() {
  const { source, rounding, ...asked } = form;
  asked.values = values();
  asked.positions = [source, source !== "none" && rounding].filter(Boolean).join(",");
  askedAt = state.revision;
  exporting.forget();
  const job = await exporting.run((signal) => runJob("export", asked, signal));
  const firstFile = document.querySelector("#files a");
  // A browser blocks a second download that nobody clicked on.
  if (job?.result.length === 1) firstFile?.click();
  // The button is disabled while the files are written, which leaves the keyboard nowhere.
  if (document.activeElement.matches("body, #download")) firstFile?.focus({ preventScroll: true });
  document.getElementById("outcome")?.scrollIntoView({ block: "nearest" });
}

function archiveFields() {
  const undated = state.visits.filter(({ date, photos }) => !date && photos.some(({ width }) => width)).length;
  const text = (name, more) => h("input", { ...bound(form, name, changed), required: true, ...more });
  return h(
    ".fields",
    field("Title of the data set", text("title", { minlength: 10 })),
    field("Contact", text("contact", { placeholder: "Name <address@example.org>" })),
    field(
      "Licence",
      h(
        "select",
        { ...bound(form, "licence", changed), required: true },
        LICENCES.map(([value, label]) => h("option", { value }, label)),
      ),
    ),
    undated > 0 &&
      field(
        `Date of the ${counted(undated, "visit")} with none`,
        text("date", { placeholder: "2025, or 2025-06/2025-08" }),
      ),
  );
}

function standing() {
  const finished = state.visits.filter(
    ({ photos }) =>
      photos.some(({ state }) => state === "done") &&
      photos.every(({ state }) => state === "done" || state === "failed"),
  );
  const count = (kind) => state.photos.filter((photo) => photo.state === kind).length;
  return [
    takes("reviewed_only") &&
      checkbox(
        form,
        "reviewed_only",
        `Only the finished visits (${number(finished.length)} of ${number(state.visits.length)})`,
        changed,
      ),
    takes("reviewed_only") &&
      !form.reviewed_only &&
      finished.length < state.visits.length &&
      h("p.hint", "Findings that nobody has checked are exported as the machine's."),
    count("waiting") > 0 && h("p.caution", `Not scored yet, and so left out: ${counted(count("waiting"), "photo")}.`),
    count("failed") > 0 &&
      h(
        "p#unread.caution",
        `Can't be read, and so left out: ${counted(count("failed"), "photo")}. The Project tab says why.`,
      ),
    count("blind") > 0 &&
      h(
        "p.caution",
        `In the blind sample, and so left out until you have listed them: ${counted(count("blind"), "photo")}.`,
      ),
  ];
}

function formatChoices() {
  const cards = formats.last.map(({ name, title, description }) => [name, title, description]);
  return choices(form, "format", cards, changed);
}

function tableFields() {
  const valueOptions = VALUES.map(([value, label]) => h("option", { value }, label));
  const fields = [
    takes("by") && field("One row for each", select(form, "by", GRAINS, changed)),
    takes("values") &&
      field("Values", h("select", { ...bound(form, "values", changed), value: values() }, valueOptions)),
    takes("positions") && field("Positions", select(form, "source", SOURCES, changed)),
    takes("positions") && form.source !== "none" && field("How exact", select(form, "rounding", ROUNDING, changed)),
  ];
  return fields.some(Boolean) && h(".fields", fields);
}

export function view() {
  if (!formats.last) return h("main.page");
  return h(
    "main.page",
    h(
      "form.column",
      { onsubmit: submitting(download) },
      h(".title", h("h2", "Export"), h("span.hint", "With your decisions applied")),
      h("section.box", formatChoices()),
      h(
        "section.box",
        tableFields(),
        takes("licence") && archiveFields(),
        standing(),
        h(
          "#outcome",
          isCurrent(askedAt) && problem(exporting.error?.message),
          isRunning("scoring")
            ? h("p.caution", "Photos are being scored. Wait for the end, or press Stop, and then export.")
            : exporting.value && !offered() && h("p#outdated.hint", "The survey has changed since your last export."),
          offered()?.result.length > 1 &&
            h("p", `This export is ${offered().result.length} files. Choose each one to download it.`),
          offered()?.notes.map((note) => h("p.caution", note)),
          h(
            ".row.wrap.end",
            h(
              "#files.row.wrap.grow",
              offered()?.result.map(({ name, url }) => h("a.chip", { href: url, download: name }, `↓ ${name}`)),
            ),
            h(
              "button#download.primary",
              { disabled: isRunning("export") || isRunning("scoring") },
              isRunning("export") ? "Writing…" : "Export",
            ),
          ),
        ),
      ),
    ),
  );
}
