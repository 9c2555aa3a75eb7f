// What surrounds every screen: the tabs, undo and redo, messages, and the progress of jobs.
import { h } from "./core/dom.js";
import { keyLabel } from "./core/input.js";
import { isRunning, runningJobs, score, stopJob } from "./core/jobs.js";
import { button, counted, duration, kbd, number } from "./core/parts.js";
import { post, setReviewer } from "./core/server.js";
import { address, complain, redraw, state } from "./core/state.js";
import { reconnect } from "./core/stream.js";
import { openDialog } from "./dialogs/dialog.js";
import { askText } from "./dialogs/text.js";
import { turnBack } from "./review/actions.js";

const TABS = {
  project: "Project",
  ask: "Ask",
  photos: "Photos",
  species: "Species",
  references: "References",
  points: "Points",
  results: "Results",
  accuracy: "Accuracy",
  export: "Export",
};
const PARENT_TABS = { frames: "photos" }; // of the screens that have no tab
const MOST_CHANGES = 3;
const MENDING_JOBS = ["relink", "restore"]; // after one, what a scoring failed of may no longer be true
let dismissed; // the scoring whose failure has been read

const tabOf = (screen) => PARENT_TABS[screen] ?? screen;
export const isAvailable = (screen) => tabOf(screen) in TABS && (Boolean(state.status.survey) || screen === "project");

export const showKeys = (keys) =>
  openDialog("keys", "Keys", (close) => [
    h(
      "dl",
      Object.entries(keys).map(([key, [label]]) => h("div", h("dt", kbd(keyLabel(key))), h("dd", label))),
    ),
    h(".row.end", button(".primary", "Close", close)),
  ]);

async function nameReviewer() {
  const name = await askText(
    "Who is reviewing?",
    "Your name",
    state.status.reviewer,
    "It is recorded with each decision and exported. Undo takes back only what was done under this name.",
  );
  if (name === undefined) return;
  setReviewer(name);
  reconnect();
  post("reviewer", { name }).catch(complain);
}

export function header(keys) {
  const { name, reviewer, survey } = state.status;
  const turn = (action, label) =>
    button(`#${action}.repeats`, label, () => turnBack(action), {
      disabled: !survey?.[action],
      title: survey?.[action] ? `${label}: ${survey[action]}` : null,
    });
  return h(
    "header.top",
    h("h1", h("img", { src: "static/icon.svg", alt: "" }), h("span", name)),
    h(
      "nav",
      Object.entries(TABS).map(([screen, label]) =>
        h(
          "a",
          {
            id: `tab-${screen}`,
            href: isAvailable(screen) ? address(screen) : null,
            "aria-current": screen === tabOf(state.screen) && "page",
          },
          label,
        ),
      ),
    ),
    h(
      ".row.personal",
      turn("undo", "Undo"),
      turn("redo", "Redo"),
      button(
        "#reviewer",
        [h("span.wide-only", reviewer || "Your name"), h("span.narrow-only", reviewer.slice(0, 1) || "You")],
        nameReviewer,
        { title: "Who is reviewing" },
      ),
      button("#help.wide-only", "?", () => showKeys(keys()), { "aria-label": "Keys" }),
    ),
  );
}

const isMendedSince = (failed, jobs) =>
  MENDING_JOBS.some((kind) => jobs[kind]?.state === "done" && jobs[kind].number > failed.number);

export function banner() {
  const { problem, survey, jobs } = state.status;
  const { scoring } = jobs;
  const text = state.offline || problem;
  if (text) return h("#banner.banner.error", { role: "alert" }, text);
  if (scoring?.state === "failed" && scoring.number !== dismissed && !isMendedSince(scoring, jobs)) {
    const dismiss = () => {
      dismissed = scoring.number;
      redraw();
    };
    return h(
      "#banner.banner.error",
      { role: "alert" },
      h("span.grow", `Scoring did not finish. ${scoring.error}`),
      button(".small", "Try again", score),
      button(".small", "Close", dismiss),
    );
  }
  if (survey?.copies.length && state.screen !== "project") {
    const text = `${survey.copies[0]} holds decisions that this project lacks.`;
    return h("#banner.banner", text, h("a", { href: address("project") }, "Take them in"));
  }
  const lost = survey?.missing
    ? `${counted(survey.missing, "photo is", "photos are")} out of reach.`
    : survey?.indexProblem && "The index is out of reach.";
  return (
    lost &&
    state.screen !== "project" &&
    h("#banner.banner", lost, h("a", { href: address("project") }, "Find it again"))
  );
}

export function jobProgress({ title, progress, stopping }) {
  const { description, done, total, unit, seconds_left: left } = progress ?? {};
  const amount = progress && `${number(done)}${total ? ` of ${number(total)}` : ""} ${unit}`;
  return h(
    ".job.grow",
    h(
      "span",
      stopping
        ? "Stopping…"
        : [progress ? description : `${title}…`, amount, left != null && `${duration(left)} left`]
            .filter(Boolean)
            .join(" · "),
    ),
    h("progress", { key: Boolean(total), ...(total && { max: total, value: done }) }),
  );
}

function changes({ photos, species, causes }) {
  const told = species
    .slice(0, MOST_CHANGES)
    .map(({ name, gained, lost }) => [
      h("a", { href: address("species", name) }, name),
      ` ${[gained && `new in ${gained}`, lost && `gone from ${lost}`].filter(Boolean).join(", ")}`,
    ]);
  const more = species.length > MOST_CHANGES && `; ${species.length - MOST_CHANGES} more species changed`;
  const title = species.map(({ name, gained, lost }) => `${name}: +${gained} −${lost}`).join("\n");
  return h(
    "span#changes",
    { title },
    `Scored ${counted(photos, "photo")} again${causes > 1 ? `, after ${causes} marks or frames together` : ""}: `,
    told.length ? told.map((change, at) => [at > 0 && "; ", change]) : "no finding changed",
    more,
    ".",
    state.photos.some(({ hasOffer }) => hasOffer) && " Finished photos keep their figures.",
  );
}

function work() {
  const { survey, jobs } = state.status;
  const [kind, job] = runningJobs().at(-1) ?? [];
  if (job) return [jobProgress(job), button("#stop.small", "Stop", () => stopJob(kind), { disabled: job.stopping })];
  if (survey?.waiting)
    return [
      h("span", `${counted(survey.waiting, "photo")} waiting`),
      button("#resume.small.primary", "Resume scoring", score),
    ];
  if (survey?.isStale)
    return [h("span", "The index has changed"), button("#resume.small.primary", "Score again", score)];
  return jobs.scoring?.state === "done" && survey.changes.photos > 0 && changes(survey.changes);
}

export const footer = () =>
  h(
    "footer.bottom",
    h("span#message", { role: "status", class: state.message.isError && "error" }, state.message.text),
    h(
      "#work.row",
      {
        "data-scoring": isRunning("scoring"),
        "data-scored": isRunning("scoring") && state.status.jobs.scoring.progress?.done,
      },
      work(),
    ),
  );
