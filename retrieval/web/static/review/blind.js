// Listing a sampled visit's species without seeing the machine's.
import { allSaved } from "../core/decide.js";
import { h } from "../core/dom.js";
import { button, counted, kbd } from "../core/parts.js";
import { state } from "../core/state.js";
import { overview } from "../core/survey.js";
import { confirmed } from "../dialogs/dialog.js";
import { askName } from "../dialogs/name.js";
import { send } from "./actions.js";
import { current, openPhoto, photoResource } from "./current.js";

const visitOf = ({ id }) => state.photos.find((photo) => photo.id === id)?.visit ?? { id, photos: [] };
/** The open photo is newer than the lists. */
const draft = (visit) => [
  ...new Set(visit.photos.flatMap((photo) => (photo.id === current.photo.id ? current.photo : photo).draft)),
];

export async function addBlind() {
  const { photo } = current;
  const chosen = await askName("Which species do you see?");
  if (chosen) send(photo, { action: "note", name: chosen.means ?? chosen.name });
}

export async function saveBlind() {
  const { photo } = current;
  await allSaved();
  await Promise.all([photoResource.whenAnswered(), overview.whenAnswered()]);
  const visit = visitOf(photo);
  const names = draft(visit);
  const text = `You have listed ${counted(names.length, "species", "species")} for ${visit.id}. The machine's list is shown next, so yours can't be changed afterwards.`;
  if (await confirmed("Is the list complete?", text, "Save the list")) send(photo, { action: "list" });
}

export function blindPanel() {
  const visit = visitOf(current.photo);
  const names = draft(visit);
  return h(
    "aside#blind.panel",
    h(
      ".findings",
      h(
        ".padded",
        h("h3", "List this visit blind"),
        h(
          "p.hint",
          "It was drawn at random to measure the error rate. List every species that you can see in it. The machine's list stays hidden until you save yours.",
        ),
        visit.photos.length > 1 &&
          h(
            ".row.wrap",
            h("span.hint", "Look at each photo:"),
            visit.photos.map(({ id }, at) =>
              button(".small.repeats", at + 1, () => openPhoto(id), {
                "aria-pressed": id === current.photo.id,
                title: id,
              }),
            ),
          ),
      ),
      h(
        "ol#blind-list.rows",
        names.map((name) =>
          h(
            "li",
            h("span.name", name),
            button(".link", "Remove", () => send(current.photo, { action: "unnote", name })),
          ),
        ),
      ),
    ),
    h(
      ".verdicts",
      button("#add", ["Add a species ", kbd("N")], addBlind),
      button("#finish.primary", ["Save the list ", kbd("F")], saveBlind),
    ),
  );
}
