// The one stream of changes: of jobs, of other tabs, and of commands that are run meanwhile.
// The server holds each request for the status until there is news, and the next is sent only after it.
import { NoAnswer, get, keepReviewer, pause, withQuery } from "./server.js";
import { noteRevision, redraw, state } from "./state.js";

const RETRY_PAUSE = 1000;
const LISTS_PAUSE = 1000;
let connection = new AbortController();
let listedAt = 0;
let watchers = [];

function take(status) {
  keepReviewer(status.reviewer);
  // While photos are scored the revision changes all the time. The open photo follows it, and the long lists lag.
  const listsLag = status.jobs.scoring?.state === "running" && performance.now() - listedAt < LISTS_PAUSE;
  if (!listsLag) listedAt = performance.now();
  noteRevision(status.survey?.revision ?? 0, { listsLag });
  redraw({ status, offline: "" });
}

export async function followChanges() {
  document.addEventListener("visibilitychange", reconnect);
  let path = "status";
  for (;;) {
    connection = new AbortController();
    const { signal } = connection;
    const reconnected = new Promise((resolve) => signal.addEventListener("abort", resolve));
    try {
      take(await get(path, signal));
    } catch (error) {
      if (!signal.aborted) redraw({ offline: error.message });
    }
    watchers = watchers.filter((isDone) => !isDone());
    // A browser has six connections for all its tabs, so one that is out of sight holds none.
    const holds = !document.hidden && !state.offline && !signal.aborted;
    if (!holds) await Promise.race([reconnected, pause(RETRY_PAUSE)]);
    path = holds ? withQuery("status", { after: state.status.event }) : "status";
  }
}

/** Asks afresh, as when this tab has another reviewer. */
export function reconnect() {
  connection.abort();
}

/** Resolves once a status fits the condition, and fails if the server goes away first. */
export const whenStatus = (fits) =>
  new Promise((resolve, reject) => {
    const isDone = () => {
      if (state.offline) reject(new NoAnswer(state.offline));
      else if (state.status && fits(state.status)) resolve(state.status);
      else return false;
      return true;
    };
    if (!isDone()) watchers.push(isDone);
  });
