// The index's references: looking through them, auditing them, and taking the wrong ones out.
import { h } from "../core/dom.js";
import { isRunning, runJob } from "../core/jobs.js";
import { bound, button, counted, matches, number, pager, problem, reveal, submitting } from "../core/parts.js";
import { Latest, Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
import { address, complain, go, redraw, say, state } from "../core/state.js";
import { indexVersion } from "../core/survey.js";
import { renameOrMerge, runAskingFirst } from "../dialogs/asking_first.js";
import { confirmed } from "../dialogs/dialog.js";
import { figure, largeReference, referenceButton, searchButton } from "../dialogs/enlarged.js";
import { askPath } from "../dialogs/files.js";
import { askText } from "../dialogs/text.js";

const PAGE = 48;
const MOST_LISTED = 300;
const AUDIT = [
  ["doubtful", "Doubtful labels", "The photo on the left looks more like the species on the right than like its own."],
  ["duplicates", "Near-duplicates", "One of each pair is enough."],
  ["confused", "Species that are often confused", "More photos of both would help to tell them apart."],
];
const filter = { text: "" };
const chosen = new Set();
const shown = { name: "", page: 0 };
let unfound; // a removed species whose photos were looked for in vain, and why

const pagePath = () =>
  shown.name && withQuery("references", { species: shown.name, start: shown.page * PAGE, count: PAGE });
const lastAudit = () => state.status.jobs.audit;

const indexed = new Resource(() => "index", { version: indexVersion });
const gaps = new Resource(() => "gaps", { version: indexVersion });
const pageOfReferences = new Resource(pagePath, { version: indexVersion });
const auditReport = new Resource(() => lastAudit()?.state === "done" && "audit", {
  version: () => `${indexVersion()} ${lastAudit()?.number}`,
});
const auditing = new Latest();
export const resources = [indexed, gaps, pageOfReferences, auditReport];

export function keepUp() {
  if (shown.name === state.subject) return;
  shown.name = state.subject;
  unfound = null;
  turnTo(0);
}

function turnTo(page) {
  shown.page = page;
  chosen.clear();
  redraw();
}

async function edit(running, onFailure = complain) {
  const job = await running.catch(onFailure);
  if (job) say(job.result);
  return job;
}

const runAudit = () => auditing.run((signal) => runJob("audit", {}, signal));

async function removeChosen() {
  const references = [...chosen];
  const text = "They leave the index, and stay out when it is built again. The files are not deleted.";
  if (
    (await confirmed(`Remove ${counted(references.length, "reference")}?`, text, "Remove")) &&
    (await edit(runAskingFirst("remove", { references })))
  ) {
    chosen.clear();
    redraw();
  }
}

async function removeSpecies(name) {
  const remedy = state.status.survey ? "undo this, or bring it back later" : "bring it back";
  const text = `It leaves the index with all its references, and is no longer found. No file and no decision is deleted, and you can ${remedy}.`;
  if ((await confirmed(`Remove ${name}?`, text, "Remove")) && (await edit(runAskingFirst("remove", { species: name }))))
    go("references");
}

async function rename(name) {
  const to = await askText(
    `Rename ${name}`,
    "New name",
    name,
    "It changes in the index, in every photo and in every export.",
  );
  if (!to || to === name) return;
  if (await edit(renameOrMerge(name, to))) go("references", to);
}

async function restore(name, folder) {
  unfound = null;
  await edit(runJob("restore", { species: name, folder }), ({ message }) => void (unfound = { name, message }));
  redraw();
}

async function restoreFromFolder(name) {
  const folder = await askPath(`Which folder holds the photos of ${name}?`, "folder");
  if (folder) await restore(name, folder);
}

const removedView = (name) => [
  h(
    "header.gallery-head",
    h(".title.grow", h("h2", name), h("span.hint", "Removed from the index, and so no longer found")),
    button("#restore.primary", "Bring it back", () => restore(name), { disabled: isRunning("restore") }),
  ),
  unfound?.name === name &&
    h(
      ".padded",
      problem(unfound.message),
      h(
        ".row",
        button("#restore-from", "Choose its folder…", () => restoreFromFolder(name)),
      ),
    ),
];

function removable(reference, caption, together = [reference]) {
  const { hash } = reference;
  const isRemoved = !shown.name && auditReport.value?.removed.includes(hash);
  const oninput = () => {
    if (chosen.has(hash)) chosen.delete(hash);
    else chosen.add(hash);
    redraw();
  };
  return h(
    ".card",
    { class: isRemoved ? "rejected" : chosen.has(hash) && "chosen" },
    figure(
      referenceButton(reference, () => together.map(largeReference)),
      h("span.name", caption),
      !isRemoved && searchButton(".link", reference),
      isRemoved
        ? h("span.hint", "Removed")
        : h("label.check", h("input", { type: "checkbox", checked: chosen.has(hash), oninput }), "Remove"),
    ),
  );
}

function auditView() {
  const audit = auditReport.value;
  const auditError = auditing.error?.message;
  const isClean = audit && !audit.few.length && AUDIT.every(([kind]) => !audit[kind].length);
  return [
    h(
      "header.gallery-head",
      h(
        ".title.grow",
        h("h2", "Audit"),
        h("span.hint", "Wrong labels and copies among the references lead to wrong findings."),
      ),
      button("#audit", audit ? "Audit again" : "Audit the references", runAudit, {
        class: !audit && "primary",
        disabled: isRunning("audit"),
      }),
    ),
    h(
      ".scrolls.padded",
      problem(auditError),
      isClean && h("p#audit-clean", `Nothing stands out among ${counted(audit.photos, "reference")}.`),
      !audit &&
        !auditError &&
        h(
          "p.none",
          "The audit compares each reference with all the others, and lists those that deserve a second look.",
        ),
      audit?.isCut && h("p.hint", "Only the worst cases are shown. Audit again when you have dealt with them."),
      audit &&
        AUDIT.map(
          ([kind, title, hint]) =>
            audit[kind].length > 0 &&
            h(
              "section",
              { id: kind },
              h("h3", `${title} (${number(audit[kind].length)})`),
              h("p.hint", hint),
              h(
                ".pairs",
                audit[kind].map((pair) =>
                  h(
                    ".pair",
                    pair.map((reference) => removable(reference, reference.species, pair)),
                  ),
                ),
              ),
            ),
        ),
      audit?.few.length > 0 &&
        h(
          "section#few",
          h("h3", `Species with few photos (${number(audit.few.length)})`),
          h("p.hint", "These are found less often. Five photos, or a few marks, are a good start."),
          h(
            ".row.wrap",
            audit.few.map(({ name, photos }) =>
              h("a.chip", { href: address("references", name) }, `${name} · ${photos}`),
            ),
          ),
        ),
    ),
  ];
}

const captionOf = ({ isMark, name, credit }) => (isMark ? `Mark on ${name}` : credit || name);

function speciesView({ name, photos, in_head: isBuiltIn, background }) {
  const facts = [background && "A background", counted(photos, "reference"), isBuiltIn && "known to the model itself"];
  return [
    h(
      "header.gallery-head",
      h(".title.grow", h("h2", name), h("span.hint", facts.filter(Boolean).join(" · "))),
      pager(shown.page, PAGE, photos, turnTo),
      button("#rename", "Rename…", () => rename(name)),
      button("#remove-species.bad", "Remove…", () => removeSpecies(name)),
    ),
    h(
      "#cards.cards",
      { key: `${name} ${shown.page}` },
      pageOfReferences.value?.map((reference) => removable(reference, captionOf(reference))),
    ),
  ];
}

export function view() {
  const species = indexed.last ?? [];
  const removedSpecies = gaps.last?.removed ?? [];
  const listed = species.filter(({ name }) => matches(name, filter.text));
  const listedRemoved = removedSpecies.filter((name) => matches(name, filter.text));
  const open = species.find(({ name }) => name === shown.name);
  const row = (name, label, badge) =>
    h(
      "li",
      { "aria-current": name === shown.name },
      h("a.name", { href: address("references", name) }, label),
      // Only the badge is made anew, so that the link keeps the keyboard.
      h("span.badge", { key: name === shown.name, mounted: (node) => reveal(node.parentNode) }, badge),
    );
  return h(
    "main.by-species",
    h(
      "nav.list",
      { "aria-label": "Species in the index" },
      h(
        "form.list-head",
        { onsubmit: submitting(() => listed.length && go("references", listed[0].name)) },
        h("input#filter", {
          ...bound(filter, "text"),
          placeholder: "Species",
          "aria-label": "Filter the species",
          autocomplete: "off",
        }),
      ),
      h(
        "ol#species.rows",
        row("", h("strong", "Audit")),
        h("li.heading", `${number(species.length)} in the index`),
        listed.slice(0, MOST_LISTED).map(({ name, photos }) => row(name, name, photos || "")),
        listed.length > MOST_LISTED && h("li.none", "Type a name to see the rest."),
        listedRemoved.length > 0 && h("li.heading", "Removed"),
        listedRemoved.slice(0, MOST_LISTED).map((name) => row(name, name)),
      ),
    ),
    h(
      "section.gallery",
      open ? speciesView(open) : removedSpecies.includes(shown.name) ? removedView(shown.name) : auditView(),
      chosen.size > 0 &&
        h(
          "footer.bulk",
          h("span.quiet.grow", `${counted(chosen.size, "reference")} ticked`),
          button("#remove.primary", "Remove from the index…", removeChosen, { disabled: isRunning("remove") }),
        ),
    ),
  );
}
