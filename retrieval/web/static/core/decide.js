// Sending decisions. Each says in full what it is about, so it means the same however long it waits for its turn.
import { postOnce } from "./server.js";
import { complain, say } from "./state.js";
import { syncNow } from "./sync.js";

let queue = Promise.resolve();
export const unsaved = new Set();

export const allSaved = () => queue;
export const about = (...photos) => Object.fromEntries(photos.map(({ id, key }) => [id, key]));

/** Resolves to the server's reply once the decision is on disk, or to null if it was refused. */
export function decide(action, onSaved = () => {}) {
  unsaved.add(action);
  say("Saving…");
  queue = queue.then(async () => {
    try {
      const reply = await postOnce("decide", action).finally(() => unsaved.delete(action));
      onSaved(reply);
      say(reply.message);
      return reply;
    } catch (error) {
      complain(error);
      return null;
    } finally {
      syncNow();
    }
  });
  return queue;
}

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
