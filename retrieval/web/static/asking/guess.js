// Why a question is asked, and the machine's guess with some pictures of that species.
import { h } from "../core/dom.js";
import { button, kbd, swatch } from "../core/parts.js";
import { say, state } from "../core/state.js";
import { referenceButton } from "../dialogs/enlarged.js";
import { naming, questionsToAsk } from "./queue.js";

const REASONS = {
  doubt: (guess) => `The machine is not sure whether ${guess} grows in this photo.`,
  novelty: (guess) =>
    guess ? "Nothing on record for this photo explains this place well." : "This is unlike anything named so far.",
  change: (guess) => `${guess ?? "A species"} seems to have come or gone between this plot's visits.`,
  newcomer: () => "This is unlike anything that was in the plot at its last visit.",
};

export const whyAsked = ({ reason, guess }) =>
  state.subject ? `This is one of the likeliest places for ${guess} that are left.` : REASONS[reason](guess);

export function takeGuess() {
  const [question] = questionsToAsk();
  if (question?.guess) naming.answer({ name: question.guess });
  else if (question) say("There is no guess for this place. Press N to type its name, or + for a working name.");
}

function examplesCaption(examples) {
  if (!examples.length) return "There is no picture of it to compare with.";
  if (examples.every(({ isMark }) => isMark)) return "Its marks:";
  return examples.some(({ isMark }) => isMark) ? "Its reference photos and marks:" : "Its reference photos:";
}

export function guessPanel({ id, guess, examples }) {
  if (!guess) {
    const advice = "Press N to type its name. If you can't name it yet, press + to give it a working name.";
    const moving = "If the plant that stands out is beside the cross, click on it first.";
    return h("#guess.no-guess", h("strong", "No guess"), h("p.hint", advice), h("p.hint", moving));
  }
  const colour = naming.names.last?.find(({ name }) => name === guess)?.colour;
  const label = [kbd("Space"), colour && swatch(colour), h("span.name", `It is ${guess}`)];
  return h(
    "#guess",
    { key: id },
    button("#take-guess.primary", label, takeGuess, { disabled: Boolean(state.offline) }),
    h("p.hint", examplesCaption(examples)),
    h(
      ".examples",
      examples.map((reference) => referenceButton(reference)),
    ),
  );
}
