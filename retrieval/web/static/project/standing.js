// How a project that has a survey stands, and what can be done to it as a whole.
import { h } from "../core/dom.js";
import { isRunning, runJob, score } from "../core/jobs.js";
import { button, counted, figures } from "../core/parts.js";
import { complain, say, state } from "../core/state.js";
import { runAskingFirst } from "../dialogs/asking_first.js";
import { confirmed } from "../dialogs/dialog.js";
import { askPath } from "../dialogs/files.js";
import { details, gaps } from "./details.js";
import { addSeason, edit } from "./set_up.js";
import { checklistFolds, fold, leftOutFolds } from "./understood.js";

async function relink(title) {
  const path = await askPath(title, "folder");
  const job = path && (await runJob("relink", { path }).catch(complain));
  if (job?.result.isIndex) say("The index is in place.");
  else if (job?.result.missing) complain(`${counted(job.result.missing, "photo is", "photos are")} still missing.`);
  else if (job) say("Every photo is in place.");
}

async function combine(path) {
  const job = path !== undefined && (await runAskingFirst("combine", { path }).catch(complain));
  if (job) say(job.result);
}

/** `which` has a `path`, or is `{ missing: true }`. The server first says what would go. */
async function takeOut(which) {
  const plan = await runJob("take-out", which).catch(complain);
  if (!plan || !(await confirmed("Take these photos out?", plan.result.message, "Take them out"))) return;
  const job = await runJob("take-out", { ...which, photos: plan.result.photos }).catch(complain);
  if (job) say(job.result.message);
}

function seasons({ folders, sheets }) {
  async function chooseFolder() {
    const path = await askPath("Which folder's photos should leave the survey?", "folder");
    if (path) await takeOut({ path });
  }
  const folderRow = ({ path, photos }) =>
    h(
      ".row",
      h("span.grow.path", path),
      h("span.quiet", counted(photos, "photo")),
      photos < state.photos.length && button("", "Take out…", () => takeOut({ path })),
    );
  return h(
    "section#seasons.box",
    h("h3", "Photo folders and plot sheets"),
    folders.map(folderRow),
    h("p.hint", sheets.length ? `Plot sheets: ${sheets.join(", ")}` : "There is no plot sheet."),
    h(
      ".row.end.wrap",
      button("#take-out", "Take another folder out…", chooseFolder),
      button("#add-season", "Add a season…", addSeason),
    ),
  );
}

function colleagues() {
  const { copies } = state.status.survey;
  const choose = async () => combine(await askPath("Which folder is the other copy of this project?", "folder"));
  return h(
    "section.box",
    { class: copies.length > 0 && "warning" },
    h("h3", "Work on other copies"),
    h(
      "p",
      "Take in what a colleague decided and marked on a copy of this project. Where you disagree, both sides are kept, and the Photos tab shows them.",
    ),
    copies.length > 0 && h("p", `In this folder, ${copies.join(" and ")} holds decisions that the project lacks.`),
    h(
      ".row.end.wrap",
      copies.length > 0 && button("#combine-here.primary", "Take those in", () => combine("")),
      button("#combine", "Combine with a copy…", choose),
    ),
  );
}

export function standing() {
  const { waiting, missing, indexProblem } = state.status.survey;
  const { index, survey, notes } = details.last;
  const { unserved } = gaps.last;
  const finished = state.photos.filter((photo) => photo.state === "done").length;
  return [
    (missing > 0 || indexProblem) &&
      h(
        "section.box.warning",
        h("h3", "Some of this project is out of reach"),
        missing > 0 &&
          h(
            ".row",
            h(
              "p.grow",
              `${counted(missing, "photo is", "photos are")} not where they were. They are found by their content, under any name.`,
            ),
            missing < state.photos.length &&
              button("#take-out-missing", "Take them out…", () => takeOut({ missing: true })),
            button("#find-photos.primary", "Find the photos…", () => relink("Which folder holds the photos now?")),
          ),
        indexProblem &&
          h(
            ".row",
            h("p.grow", "The index is not where it was. You can review without it, but not teach or score."),
            button("#find-index", "Find the index…", () => relink("Which folder is the index now?")),
          ),
      ),
    unserved.length > 0 &&
      h(
        "section#unserved.box.warning",
        h("h3", `GBIF gave no photo for ${counted(unserved.length, "name")}`),
        h("p", "These can't be found. Correct the checklist and fetch again, add your own photos, or mark them."),
        fold(
          "The names, and why",
          unserved.map(({ name, note }) => `${name}: ${note}`),
          true,
        ),
      ),
    h(
      "section.box",
      h("h3", "The survey"),
      figures(
        [state.photos.length, "photos"],
        [state.visits.length, "visits"],
        [waiting, "waiting to be scored"],
        [finished, "photos finished"],
      ),
      survey?.checklist && checklistFolds(survey.checklist),
      survey && leftOutFolds(survey),
      fold("Notes from the last run", notes),
      h(
        ".row.end.wrap",
        !missing && button("#relink", "Photos have moved…", () => relink("Which folder holds the photos now?")),
        button("#change", "Change the inputs…", () => edit(true)),
        button("#score", waiting ? "Score the rest" : "Score again", score, {
          disabled: isRunning("scoring") || Boolean(indexProblem),
        }),
      ),
      h("p.hint", "Scoring again learns from the species that you rejected in finished photos."),
    ),
    survey && seasons(survey),
    colleagues(),
    index &&
      h(
        "section.box",
        h("h3", "The index"),
        figures(
          [index.species, "species"],
          [index.photos, "references"],
          [index.background_photos, "of background"],
          [index.model, "model"],
        ),
      ),
  ];
}
