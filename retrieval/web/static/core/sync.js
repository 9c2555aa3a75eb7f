// Keeping up with the server: with its jobs, with other tabs, and with commands that are run meanwhile.
import { get, keepReviewer, pause, post } from "./server.js";
import { complain, redraw, state } from "./state.js";

const BUSY_PAUSE = 150;
const IDLE_PAUSE = 1000;
const LISTS_PAUSE = 1000;
let onChange = async () => {};
let wake = () => {};
let shown,
  listed = { at: -Infinity },
  named;

export const runningJobs = () => Object.entries(state.status?.jobs ?? {}).filter(([, job]) => job.state === "running");
export const isRunning = (kind) => state.status?.jobs[kind]?.state === "running";

/** After a decision, the lists follow without their usual pause. */
export function syncNow() {
  listed.at = -Infinity;
  wake();
}

export async function sync() {
  const status = await get("status");
  keepReviewer(status.reviewer);
  const { revision, names } = status.survey ?? {};
  // While photos are scored the revision changes all the time. The open photo follows it, and the long lists lag.
  const wantsLists = revision !== listed.revision && performance.now() - listed.at > LISTS_PAUSE;
  if (names !== named) [state.names, named] = [await get("names"), names];
  if (wantsLists) {
    listed = { at: performance.now() };
    const { visits } = await get("overview");
    Object.assign(state, {
      visits,
      photos: visits.flatMap((visit) => visit.photos.map((photo) => ({ ...photo, visit }))),
    });
    listed.revision = revision;
  }
  redraw({ status, offline: "" });
  const now = `${revision} ${isRunning("scoring")}`; // some screens wait for the end of a scoring
  if (now !== shown || wantsLists) await onChange(wantsLists);
  shown = now;
}

export async function keepInSync(reload) {
  onChange = reload;
  addEventListener("focus", syncNow);
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    await sync().catch((error) => redraw({ offline: error.message }));
    await Promise.race([
      woken,
      pause(runningJobs().length && !document.hidden && !state.offline ? BUSY_PAUSE : IDLE_PAUSE),
    ]);
  }
}

/** Its `options` are those that the terminal would advise. A screen offers its own control for those that it has. */
export const failureOf = ({ error, options, number }) => Object.assign(new Error(error), { options, number });

/** Starts a job, and resolves to it once it is over. It is null if it was stopped, or another took its place. */
export async function runJob(kind, body) {
  const { number } = await post(`jobs/${kind}`, body);
  syncNow();
  for (let wait = 40; ; wait = Math.min(wait * 1.5, 500)) {
    await pause(wait);
    const job = await get(`jobs/${kind}`);
    if (job.number === number && job.state === "running") continue;
    syncNow();
    if (job.number === number && job.state === "failed") throw failureOf(job);
    return job.number === number && job.state === "done" ? job : null;
  }
}

export const stopJob = (kind) => post(`stop/${kind}`).then(syncNow, complain);
export const score = () => post("score").then(syncNow, complain);
