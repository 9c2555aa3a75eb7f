// The Ask tab: the place whose answer is worth most, and beside it, when to stop. Its subject is a species to look for.
import { guessPanel, takeGuess, whyAsked } from "../asking/guess.js";
import { naming, noteWhatIsOnScreen, offered, questionsToAsk, startOver } from "../asking/queue.js";
import { completeness, stoppingPanel } from "../asking/stopping.js";
import { chooseAndRename, workingNamesPanel } from "../asking/working_names.js";
import { h } from "../core/dom.js";
import { isRunning, score } from "../core/jobs.js";
import { button, counted, kbd, problem } from "../core/parts.js";
import { Resource } from "../core/requests.js";
import { address, go, state } from "../core/state.js";
import { askName } from "../dialogs/name.js";
import { jobProgress } from "../shell.js";

const isUpToDate = () => offered.isCurrent && !offered.unshownDecisions.length;
const isWaiting = () => !questionsToAsk().length && !offered.error && !isUpToDate();
// It is asked for with each word of the stream, but only while there is no question to show.
const looking = new Resource(() => isWaiting() && "questions/progress", { version: () => state.status });

export const resources = [offered, naming.names, completeness, looking];

export function keepUp() {
  noteWhatIsOnScreen();
  naming.loadAhead(({ examples }) => examples.map(({ hash }) => `references/${hash}`));
}

export function leave() {
  startOver();
  naming.reset();
}

const askAboutAll = () => go("ask");

async function chooseSpecies() {
  const likely = [questionsToAsk()[0]?.guess].filter(Boolean);
  const chosen = await askName("Which species should the questions look for?", { likely });
  if (chosen) go("ask", chosen.means ?? chosen.name);
}

export const keys = () => ({
  " ": ["The guess is right", takeGuess],
  ...naming.keys(),
  N: ["Rename a working name", chooseAndRename],
  ">": ["Look for one species", chooseSpecies],
  "<": ["Ask about all species", askAboutAll],
});

function whyNoQuestion() {
  const { waiting, missing } = state.status.survey;
  if (waiting && isRunning("scoring")) return "The questions begin as soon as a photo is scored.";
  if (waiting) return "The next questions are in photos that are not scored yet.";
  if (missing) return "There is nothing to ask about in the photos that are within reach.";
  if (state.subject) return `No place is left to ask about ${state.subject}.`;
  return "There is nothing to ask about. Finished photos and those of the blind sample get no questions.";
}

function withNoQuestion() {
  if (offered.error) return h("#no-question.box", problem(offered.error.message));
  const progress = looking.value?.progress;
  if (progress) return h("#spots.waiting", h("#looking", jobProgress({ progress })));
  const isKnownToBeNone = offered.value?.questions.length === 0 && !offered.unshownDecisions.length;
  if (isWaiting() && !isKnownToBeNone) return h("#spots.waiting", "Choosing a question…");
  return h("#no-question.box", h("p", whyNoQuestion()));
}

function heading(question) {
  const photo = question && h("a", { href: address("photos", question.photo), tabindex: -1 }, question.photo);
  return h(
    "header.row.wrap",
    h(
      ".title.grow",
      h("h2", state.subject ? `Looking for ${state.subject}` : "What is at the cross?"),
      h("p#why", question && [whyAsked(question), " ", h("span.quiet", "Photo ", photo)]),
    ),
    state.subject && button("#all-species", ["All species ", kbd("<")], askAboutAll),
    button("#one-species", [state.subject ? "Another species… " : "Look for one species… ", kbd(">")], chooseSpecies),
  );
}

function unscoredNote() {
  const { waiting } = state.status.survey;
  if (!waiting || isRunning("scoring")) return null;
  const text = `Not scored yet, and so not asked about: ${counted(waiting, "photo")}. `;
  return h("p.caution", text, button("#score-rest.small", "Resume scoring", score));
}

export function view() {
  const [question] = questionsToAsk();
  return h(
    "main.page.ask",
    h(
      ".naming",
      heading(question),
      naming.pictures() ?? withNoQuestion(),
      question && guessPanel(question),
      naming.buttons(),
    ),
    h(
      "aside.box",
      naming.refusalNote(),
      unscoredNote(),
      stoppingPanel(),
      h("a#to-export", { href: address("export") }, "Export the species of each plot"),
      workingNamesPanel(),
    ),
  );
}
