// Long work on the server. The stream tells how it goes.
import { Refusal, get, post } from "./server.js";
import { complain, state } from "./state.js";
import { whenStatus } from "./stream.js";

/** A job that began and then failed, which the status tells of too. */
export class JobFailure extends Refusal {}

export const runningJobs = () => Object.entries(state.status.jobs).filter(([, job]) => job.state === "running");
export const isRunning = (kind) => state.status.jobs[kind]?.state === "running";

/** A version for what is slow to work out: it stands still during a scoring, and moves on when that ends. */
export const settledRevision = () =>
  isRunning("scoring") ? "scoring" : `${state.revision} ${state.status.jobs.scoring?.number}`;

/** Starts a job, and resolves to it once it is over. It is null if it was stopped, or another took its place. */
export async function runJob(kind, body, signal) {
  const { number } = await post(`jobs/${kind}`, body, signal);
  await whenStatus(({ jobs }) => jobs[kind]?.number > number || (jobs[kind]?.number === number && !isRunning(kind)));
  const job = await get(`jobs/${kind}`, signal);
  if (job.number !== number) return null;
  if (job.state === "failed") throw new JobFailure(job);
  return job.state === "done" ? job : null;
}

export const stopJob = (kind) => post(`stop/${kind}`).catch(complain);
export const score = () => post("score").catch(complain);
