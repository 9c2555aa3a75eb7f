// Jobs that the server may refuse until a person has agreed. Each resolves as `runJob` does, and to null if they decline.
import { runJob } from "../core/jobs.js";
import { state } from "../core/state.js";
import { confirmed } from "./dialog.js";

/** For "rename", "remove" and "combine", which can take work from a colleague. */
export const runAskingFirst = (kind, body) =>
  runJob(kind, body).catch(async (error) => {
    if (error.code !== "others_work") throw error;
    const isWanted = await confirmed("This changes other people's work", error.message, "Go on");
    return isWanted ? runJob(kind, { ...body, force: true }) : null;
  });

/** Only the server knows every name that means one of its species. */
export const renameOrMerge = (name, to) =>
  runAskingFirst("rename", { name, to }).catch(async (error) => {
    if (error.code !== "name_taken") throw error;
    const undoing = state.status.survey ? "You can undo that." : "Until there is a survey, that can't be undone.";
    const text = `${error.message} The two become one species. ${undoing}`;
    const isWanted = await confirmed(`Merge ${name} into ${to}?`, text, "Merge");
    return isWanted ? runAskingFirst("rename", { name, to, merge: true }) : null;
  });
