// When to stop: how near the species list is to being complete.
import { h } from "../core/dom.js";
import { isRunning, settledRevision } from "../core/jobs.js";
import { counted, number } from "../core/parts.js";
import { Resource } from "../core/requests.js";
import { address, state } from "../core/state.js";
import { speciesCurve } from "./curve.js";
import { offered } from "./queue.js";

const MOST_LISTED = 300;
let version = "";

/** It moves on only once the questions have come, so that the server is never busy with this when they are wanted. */
function versionAfterQuestions() {
  if (offered.isCurrent || offered.error) version = `${state.status.decisions} ${settledRevision()}`;
  return version;
}

export const completeness = new Resource(() => "completeness", { version: versionAfterQuestions });

function unmetText(unmet) {
  if (unmet === null) return "There are too few answers yet to estimate how many species are still unmet.";
  if (unmet < 0.5) return "As a rough estimate, hardly any species is still unmet.";
  return `As a rough estimate, about ${counted(Math.round(unmet), "more species is", "more species are")} still unmet.`;
}

function doubtfulText(doubtful) {
  const left = `${counted(doubtful, "doubtful record is", "doubtful records are")} left`;
  return isRunning("scoring") ? `${left}. That may change when the scoring ends.` : `${left}.`;
}

function speciesList(id, title, names, hint) {
  if (!names.length) return null;
  const withReferences = new Set(state.names.filter(({ source }) => source === "index").map(({ name }) => name));
  const item = (name) =>
    withReferences.has(name)
      ? h("li", h("a", { href: address("ask", name), title: `Ask where ${name} may be` }, name))
      : h("li", name, h("span.hint", " (no reference)"));
  const more = names.length - MOST_LISTED;
  return h(
    `details#${id}`,
    h("summary", title, h("span.count", number(names.length))),
    h("p.hint", hint),
    h("ul", names.slice(0, MOST_LISTED).map(item), more > 0 && h("li", `and ${number(more)} more`)),
  );
}

export function stoppingPanel() {
  if (!completeness.last) return null;
  const { curve, met, unmet, doubtful, unconfirmed, never_seen: neverSeen } = completeness.last;
  const hint = "Choose one to be asked about its likeliest places.";
  return h(
    "section#stopping",
    h("h3#met", `${counted(met.length, "species", "species")} met, ${counted(curve.length, "answer")}`),
    curve.length > 0 && speciesCurve(curve),
    h("p#unmet", unmetText(unmet)),
    h("p#doubtful", doubtfulText(doubtful)),
    speciesList("unconfirmed", "Reported, never confirmed", unconfirmed, hint),
    speciesList("never-seen", "On the checklist, never seen", neverSeen, hint),
  );
}
