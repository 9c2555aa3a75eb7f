// What the server knows of the project's folder, its index and its survey.
import { Resource } from "../core/requests.js";
import { state } from "../core/state.js";

// The notes of a job are among the details, and change with no new revision.
const version = () => [state.listRevision, ...Object.values(state.status.jobs).map((job) => job.state)].join();

export const details = new Resource(() => "project", { version });
export const gaps = new Resource(() => "gaps", { version });
