// Sending decisions, one at a time. Each names what it is about by id, so it means the same however long it waits.
import { counted } from "./parts.js";
import { NoAnswer, postOnce } from "./server.js";
import { complain, noteRevision, say } from "./state.js";

const UNSAVED = Infinity;
const MOST_REMEMBERED = 200;
let queue = Promise.resolve();
let made = []; // this tab's latest decisions, each with the revision of the survey that first held it

/** The actions that a reply which was asked for at this revision may not reflect. */
export const decisionsAfter = (revision) =>
  made.filter((entry) => entry.revision > revision).map(({ action }) => action);
export const unsaved = () => decisionsAfter(Number.MAX_VALUE);
export const allSaved = () => queue;
export const isUndoOrRedo = ({ action }) => action === "undo" || action === "redo";
export const about = (...photos) => Object.fromEntries(photos.map(({ id, key }) => [id, key]));

/** Resolves to the server's reply once the decision is on disk, or to null if it is not known to be. */
export function decide(action, { onSaved, onRefused } = {}) {
  const entry = { action, revision: UNSAVED };
  made = [...made.filter(({ revision }, at) => revision === UNSAVED || at >= made.length - MOST_REMEMBERED), entry];
  say("Saving…");
  queue = queue.then(async () => {
    if (!made.includes(entry)) return null; // it was given up with an earlier one
    let reply;
    try {
      reply = await postOnce("decide", action);
    } catch (failure) {
      const error = failure instanceof NoAnswer ? giveUpUnsaved() : failure;
      made = made.filter((other) => other !== entry);
      onRefused?.(error);
      complain(error);
      return null;
    }
    entry.revision = reply.revision;
    noteRevision(reply.revision);
    onSaved?.(reply);
    say(reply.message);
    return reply;
  });
  return queue;
}

/** Those that wait behind a decision that got no answer may depend on it, as an undo does. */
function giveUpUnsaved() {
  const unsent = unsaved().length - 1;
  made = made.filter(({ revision }) => revision !== UNSAVED);
  const lost = unsent
    ? `your last ${counted(unsent, "decision was", "decisions were")} not saved, and the one before may or may not be saved`
    : "your last decision may or may not be saved";
  return new NoAnswer(`The server did not answer, so ${lost}. Check when the server is back.`);
}

addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
