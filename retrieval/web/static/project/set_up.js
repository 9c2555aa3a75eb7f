// Setting a project up: choosing its references, photos and tables, checking them, and starting.
import { h } from "../core/dom.js";
import { JobFailure, isRunning, runJob, stopJob } from "../core/jobs.js";
import { bound, button, checkbox, choices, counted, field, problem, select, submitting } from "../core/parts.js";
import { Latest } from "../core/requests.js";
import { get } from "../core/server.js";
import { complain, go, redraw, say, state } from "../core/state.js";
import { pathField } from "../dialogs/files.js";
import { jobProgress } from "../shell.js";
import { details, gaps } from "./details.js";
import { understood } from "./understood.js";

const SOURCES = [
  ["built-in", "The built-in species", "7,806 plants of south-western Europe. Needs no photos of your own."],
  ["folder", "My own photos", "A folder that holds a folder of photos for each species."],
  ["fetch", "Fetch photos for my checklist", "Openly licensed photos from GBIF. Only names and months are sent."],
  ["marks", "None: I will teach it", "It asks you about the plants in your quadrats, and learns as you go."],
];
const KEEP = ["index", "Keep this project's index", "Use the references that it has, and add none."];
const MODELS = [
  ["dinov2-small", "dinov2-small: the quickest, and fit for a laptop"],
  ["dinov2-base", "dinov2-base: larger and slower"],
  ["plantclef", "plantclef: trained on plants, but very slow without a graphics card"],
  ["", "Another…"],
];
let settings;
let isEditing = false;
let dismissedSetup = 0; // the number of the last set-up whose inputs have been changed since
const choice = { model: "", force: false };
const checking = new Latest();

function takeSettings() {
  settings = { ...details.last.settings };
  choice.model = MODELS.some(([name]) => name === settings.model) ? settings.model : "";
}

function changed() {
  checking.forget();
  dismissedSetup = state.status.jobs.setup?.number ?? 0;
  choice.force = false;
}

async function check() {
  changed();
  await checking.run((signal) => runJob("check", settings, signal));
  document.getElementById("understood")?.scrollIntoView({ block: "nearest" });
  // The button that was pressed is disabled during the check, which leaves the keyboard nowhere.
  if (document.activeElement.matches("body, #check")) document.getElementById("start")?.focus({ preventScroll: true });
}

/** A set-up's failure is read from the status, so that it outlasts a reload. */
function failure() {
  const job = state.status.jobs.setup;
  return checking.error ?? (job?.state === "failed" && job.number > dismissedSetup ? new JobFailure(job) : null);
}

async function start() {
  const hasNoReferences = settings.references === "marks";
  const job = await runJob("setup", { ...settings, force: choice.force }).catch((error) => {
    if (!(error instanceof JobFailure)) complain(error);
  });
  if (!job) return;
  changed();
  isEditing = false;
  const { unserved } = await get("gaps");
  const caveat = unserved.length
    ? ` GBIF gave no photo for ${counted(unserved.length, "name")}, which the Project tab lists.`
    : "";
  say(`You can ${hasNoReferences ? "be asked about" : "review"} each photo as soon as it is scored.${caveat}`);
  if (state.screen === "project") go(hasNoReferences ? "ask" : "photos");
}

function modelField() {
  const pick = () => {
    settings.model = choice.model;
    changed();
  };
  return [
    field(
      "Model",
      select(choice, "model", MODELS, pick),
      "It is downloaded once. An index keeps the model that it was made with.",
    ),
    !choice.model &&
      field(
        "The model's name, or the path of its checkpoint",
        h("input", { ...bound(settings, "model", changed), required: true }),
      ),
  ];
}

const checkpointField = () =>
  field(
    "A copy of the model (optional)",
    h("input", { ...bound(settings, "checkpoint", changed), spellcheck: "false", autocomplete: "off" }),
    "If it can't be downloaded here, give the path of PlantCLEF's model_best.pth.tar, from Zenodo record 10848263.",
  );

/** For a model that could not be had. */
function otherChoices() {
  if (settings.references !== "built-in") return h("p", "Choose another model in step 1, or try again.");
  const choose = (references) => {
    settings.references = references;
    changed();
    redraw();
    document.querySelector(".choices :checked").focus();
  };
  return h(
    "#other-choices.row.wrap",
    h("span", "Give a copy of the model in step 1, or use other references:"),
    sources()
      .filter(([source]) => source !== "built-in")
      .map(([source, title]) => button("", title, () => choose(source))),
  );
}

function sources() {
  const possible = SOURCES.filter(([source]) => source !== "built-in" || gaps.last.canHaveBuiltIn);
  return details.last.index ? [KEEP, ...possible.filter(([source]) => source !== "marks")] : possible;
}

function form() {
  const { references } = settings;
  return h(
    "form",
    { onsubmit: submitting(check) },
    h(
      "fieldset",
      { disabled: isRunning("setup") },
      h(
        "section.box",
        h("h3", h("span.step", 1), "Where do the references come from?"),
        choices(settings, "references", sources(), changed),
        references === "folder" && pathField(settings, "folder", "Folder of reference photos", "folder", null, changed),
        references === "fetch" &&
          field(
            "Photos for each species",
            h("input.short", {
              ...bound(settings, "per_species", changed),
              type: "number",
              min: 1,
              max: 1000,
              required: true,
            }),
          ),
        references === "fetch" &&
          field(
            "Field season (optional)",
            h("input", bound(settings, "months", changed)),
            "The months of your fieldwork, such as May-Aug. Photos from those months are taken first.",
          ),
        references === "fetch" &&
          checkbox(
            settings,
            "non_commercial",
            "Also take photos that are licensed for non-commercial use only",
            changed,
          ),
        details.last.index &&
          ["folder", "fetch"].includes(references) &&
          checkbox(settings, "restore", "Also bring back the references and species that were removed", changed),
        !details.last.index && (references === "built-in" ? checkpointField() : modelField()),
      ),
      h(
        "section.box",
        h("h3", h("span.step", 2), "Your photos and tables"),
        pathField(
          settings,
          "photos",
          "Folder of quadrat photos",
          "folder",
          state.status.survey
            ? "Its photos join the survey, which keeps those that it has."
            : "Keep it inside the project's folder, and the two can move as one.",
          changed,
        ),
        pathField(
          settings,
          "sheet",
          "Plot sheet (optional)",
          "table",
          state.status.survey
            ? "It needs rows only for the new photos. The others keep their plots, dates and positions."
            : "A row for each photo or plot, with its date, position and area.",
          changed,
        ),
        pathField(
          settings,
          "checklist",
          references === "fetch" ? "Checklist" : "Checklist (optional)",
          "table",
          "The species of your area. A sure find that is not on it is shown apart.",
          changed,
        ),
        h(
          ".row.end",
          isEditing && button("", "Cancel", () => edit(false)),
          h("button#check", { class: !checking.value && "primary", disabled: isRunning("check") }, "Check the inputs"),
        ),
      ),
    ),
  );
}

function readiness() {
  const job = state.status.jobs.setup;
  const isSettingUp = isRunning("setup");
  const checked = checking.value;
  const error = failure();
  return h(
    "section#understood.box",
    h("h3", h("span.step", 3), "What was understood"),
    checked
      ? understood(checked, settings)
      : !error && !isSettingUp && h("p.hint", "Check the inputs to see this. Nothing runs until you start it."),
    problem(error?.message),
    error?.code === "model_unavailable" && otherChoices(),
    error?.code === "would_replace" &&
      checkbox(choice, "force", "Replace the survey all the same. Its decisions are kept."),
    job?.state === "stopped" && h("p.hint", "It was stopped. Starting again goes on from there."),
    isSettingUp
      ? h(
          ".row",
          jobProgress(job),
          button("#stop-setup", "Stop", () => stopJob("setup")),
        )
      : checked && h(".row.end", button("#start.primary", job?.state === "stopped" ? "Resume" : "Start", start)),
  );
}

export function edit(wanted) {
  isEditing = wanted;
  takeSettings();
  changed();
  redraw();
}

/** The same form, waiting for a new folder and its sheet. */
export function addSeason() {
  edit(true);
  Object.assign(settings, { photos: "", sheet: "" });
  redraw();
}

export const isBeingSetUp = () => !state.status.survey || isEditing || isRunning("setup");

export function setUpView() {
  if (!settings) takeSettings();
  return [form(), readiness()];
}
