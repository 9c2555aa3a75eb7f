// What later teaching would change in finished photos. Their figures stay until a person takes the new ones.
import { about, decide } from "../core/decide.js";
import { h } from "../core/dom.js";
import { button, counted, submitting } from "../core/parts.js";
import { get } from "../core/server.js";
import { complain, redraw, state } from "../core/state.js";
import { dialogButtons, openDialog } from "../dialogs/dialog.js";
import { send } from "./actions.js";
import { current } from "./current.js";

const MOST_TOLD = 3;
const figure = (value) => (value == null ? "absent" : value ? `${Number(value.toFixed(1))}%` : "present");
const change = ({ name, before, after }) => `${name} ${figure(before)} → ${figure(after)}`;

function toggleMap() {
  current.showsOffer = !current.showsOffer;
  redraw();
}

export function offerNote() {
  const { photo } = current;
  return (
    photo.offer.length > 0 &&
    h(
      "#offer.notice",
      h("p", "This photo keeps the figures that it was finished with. What was taught since would give:"),
      h(
        "ul",
        photo.offer.map((offered) => h("li", change(offered))),
      ),
      h(
        ".row.wrap",
        button("#take-offer.small.primary", "Take the new figures", () => send(photo, { action: "update" })),
        photo.map && button(".small.repeats", "Show their map", toggleMap, { "aria-pressed": current.showsOffer }),
      ),
    )
  );
}

async function showOffers() {
  const offers = await get("offers");
  const row = ({ id, offer }) =>
    h(
      "li",
      h("strong", id),
      ` ${offer.slice(0, MOST_TOLD).map(change).join("; ")}`,
      offer.length > MOST_TOLD && `; and ${offer.length - MOST_TOLD} more`,
    );
  const isTaken = await openDialog("question", `New figures for ${counted(offers.length, "finished photo")}`, (close) =>
    h(
      "form",
      { onsubmit: submitting(() => close(true)) },
      h("p.hint", "A species that is new in a photo is left for you to check. Undo brings the earlier figures back."),
      h("ul#offers.listing", offers.map(row)),
      dialogButtons(close, "Take them all"),
    ),
  );
  if (isTaken && offers.length) decide({ action: "update", photos: about(...offers) });
}

export function offersButton() {
  const count = state.photos.filter(({ hasOffer }) => hasOffer).length;
  return (
    count > 0 &&
    button("#all-offers.link", `New figures for ${counted(count, "photo")}…`, () => showOffers().catch(complain))
  );
}
