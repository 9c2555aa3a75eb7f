// Review, a photo at a time.
import { h } from "../core/dom.js";
import { button, kbd } from "../core/parts.js";
import { go, state } from "../core/state.js";
import * as act from "../review/actions.js";
import { addBlind, blindPanel, saveBlind } from "../review/blind.js";
import { current, isListed, isOpen, isReviewable, openPhoto, photoResource } from "../review/current.js";
import { compareNext, evidence, otherReferences } from "../review/evidence.js";
import { findings } from "../review/findings.js";
import { toggleFrame } from "../review/frame.js";
import {
  firstToOpen,
  focusFilter,
  list,
  neighbour,
  photoList,
  photosWithSpecies,
  stepPhoto,
  toggleList,
} from "../review/list.js";
import { MAPS, cycleMap, photoStage, stage } from "../review/stage.js";

const isBlind = () => isOpen() && current.photo.state === "blind";

export const resources = [photoResource, otherReferences, photosWithSpecies];

export const keys = () => ({
  ArrowUp: ["Previous species", () => act.moveSelection(-1)],
  ArrowDown: ["Next species", () => act.moveSelection(1)],
  ArrowLeft: ["Previous photo", () => stepPhoto(-1)],
  ArrowRight: ["Next photo", () => stepPhoto(1)],
  a: ["Accept", act.accept],
  r: ["Reject", act.reject],
  c: ["Correct to another name", act.correct],
  ...Object.fromEntries(
    ["first", "second", "third"].map((nth, at) => [
      at + 1,
      [`Correct to the ${nth} runner-up`, () => act.correctToRunnerUp(at)],
    ]),
  ),
  o: ["Show a runner-up's references", compareNext],
  n: ["Add a species that was missed", () => (isBlind() ? addBlind() : act.add())],
  v: ["Type a cover", act.typeCover],
  f: ["Accept the rest and finish", () => (isBlind() ? saveBlind() : act.finish())],
  b: ["Draw a box (or hold Shift and drag)", act.toggleBox],
  k: ["Place the frame's corners", toggleFrame],
  K: ["Suggest the other photos' frames", () => go("frames")],
  m: ["Map: all, the selected species, or off", cycleMap],
  z: ["Zoom to the tile, and out", act.toggleZoom],
  t: ["Next tile", act.nextTile],
  l: ["More like this tile", act.searchForTile],
  "/": ["Filter the photos", focusFilter],
  Escape: ["Put the tool away", act.putToolAway],
});

/** Opens a photo where the address names none. A new query may have given the open one another id. */
export function keepUp() {
  if (isListed(state.subject) || !state.photos.length) return;
  const { id, key } = current.photo ?? {};
  const same = state.photos.find((photo) => photo.id === id || (key && photo.key === key));
  if (same) openPhoto(same.id, current.selected);
  else go("photos", firstToOpen().id);
}

function heading() {
  const { id, plot, date, state: stateName, blindList } = current.photo;
  const visit = state.photos.find((photo) => photo.id === id)?.visit;
  const count = visit?.photos.length;
  const place = count > 1 && `photo ${visit.photos.findIndex((photo) => photo.id === id) + 1} of ${count}`;
  const details = [
    plot && plot !== id && `Plot ${plot}`,
    date,
    place,
    blindList && "listed blind",
    stateName === "done" && "✓ finished",
  ];
  return h(".title.grow", h("h2#photo-name", id), h("span.hint", details.filter(Boolean).join(" · ")));
}

const toolbar = () =>
  h(
    "header.toolbar",
    button("#show-list.narrow-only", "☰", toggleList, { "aria-label": "List of photos", "aria-expanded": list.isOut }),
    button("#previous.repeats", "←", () => stepPhoto(-1), { disabled: !neighbour(-1), "aria-label": "Previous photo" }),
    button("#next.repeats", "→", () => stepPhoto(1), { disabled: !neighbour(1), "aria-label": "Next photo" }),
    heading(),
    h(
      ".tools",
      current.photo.map && button("#map-kind.repeats", [MAPS[stage.map], " ", kbd("M")], cycleMap),
      button("#zoom.repeats", ["Zoom ", kbd("Z")], act.toggleZoom, { "aria-pressed": Boolean(current.view) }),
      button("#box", ["Box ", kbd("B")], act.toggleBox, {
        "aria-pressed": current.tool === "box",
        disabled: !isReviewable(),
      }),
      button("#place-frame", ["Frame ", kbd("K")], toggleFrame, {
        "aria-pressed": current.tool === "frame",
        disabled: !current.photo.width,
      }),
      button("#all-frames", "All frames", () => go("frames"), {
        title: "Suggest the other photos' frames",
        class: current.tool !== "frame" && "wide-only",
      }),
    ),
  );

function panel() {
  if (current.photo.state === "blind") return blindPanel();
  if (["waiting", "failed"].includes(current.photo.state)) return h("aside.panel");
  const disabled = !act.selectedSpecies();
  return h(
    "aside.panel",
    { "aria-label": "Species" },
    findings(),
    evidence(),
    h(
      ".verdicts",
      button("#accept.good", ["Accept ", kbd("A")], act.accept, { disabled }),
      button("#reject.bad", ["Reject ", kbd("R")], act.reject, { disabled }),
      button("#correct", ["Correct ", kbd("C")], act.correct, { disabled }),
      button("#cover", ["Cover ", kbd("V")], act.typeCover, { disabled }),
      button("#add", ["Add ", kbd("N")], act.add),
      button("#finish.primary", ["Accept the rest and finish ", kbd("F")], act.finish),
    ),
  );
}

export const view = () =>
  h(
    "main.review",
    photoList(),
    current.photo && h("section.viewer", toolbar(), photoStage()),
    current.photo && panel(),
  );
