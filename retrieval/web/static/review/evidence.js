// Why the machine says so: the selected tile, beside references of the species or of a runner-up.
import { h } from "../core/dom.js";
import { button, kbd, percent } from "../core/parts.js";
import { crop } from "../core/picture.js";
import { Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
import { redraw, state } from "../core/state.js";
import { indexVersion } from "../core/survey.js";
import { enlarge, figure, largeReference, referenceButton } from "../dialogs/enlarged.js";
import { correct, correctToRunnerUp, nextTile, searchForTile } from "./actions.js";
import { current, selectedRow, selectedTile } from "./current.js";

const SHOWN = 3;
const SCORE =
  "Each tile divides a score of 1 among the species that it resembles. This is the species' share of this tile, not a probability.";

/** Those that the scoring found most like the selected tile. */
function nearestReferences() {
  const neighbours = current.compared ? [] : (selectedTile()?.neighbours ?? []);
  return neighbours.map(({ reference }) => current.photo.references[reference]).filter(Boolean);
}

function otherReferencesPath() {
  const row = selectedRow();
  if (!row || row.state === "unknown" || nearestReferences().length) return null;
  return withQuery("references", { species: current.compared || row.name, count: SHOWN });
}

export const otherReferences = new Resource(otherReferencesPath, { version: indexVersion, onError() {} });

function compare(species) {
  current.compared = species === current.compared ? "" : species;
  redraw();
}

export function compareNext() {
  const names = ["", ...(selectedTile()?.runners_up.map(({ species }) => species) ?? [])];
  compare(names[(names.indexOf(current.compared) + 1) % names.length]);
}

const isUnlisted = (species) => state.names.some(({ name, unlisted }) => unlisted && name === species);

function coverSentence({ cover, typedClass }) {
  if (typedClass) return `Class ${typedClass}, ${cover.basis}. It counts as ${cover.percent}%.`;
  const seen = cover.source === "person" ? "" : " as seen from above";
  return `Cover ${percent(cover.percent)}${seen}, class ${cover.cover_class}: ${cover.basis}.`;
}

const fieldSentence = ({ fieldEstimate = null }) =>
  fieldEstimate !== null &&
  ` Field estimate ${percent(fieldEstimate)}: what a field sheet would say, which may count hidden leaves.`;

function coverNote(row, tile) {
  const { cover, correctedTo, state } = row;
  const rival = tile?.runners_up[0];
  if (correctedTo) return `Corrected to ${correctedTo}.`;
  if (cover) return [coverSentence(row), fieldSentence(row)];
  if (rival?.score > tile?.score && isUnlisted(rival.species))
    return `${rival.species} fits this tile better, but is not on the checklist.`;
  return state === "unknown" && tile && "This plant has no name yet. Name it, and the other photos learn it.";
}

function caption(species, references, nearest) {
  if (!references.length) return `${species} has no reference photos.`;
  return `${nearest.length ? "Nearest references" : "References"} of ${species}`;
}

const runnerUp = ({ species, score }, at) =>
  h(
    "li",
    { "aria-current": species === current.compared },
    button(
      ".compare.repeats",
      [
        h("span.name", species, isUnlisted(species) && h("span.hint", " · off the list")),
        h("span.quiet", score.toFixed(2)),
      ],
      () => compare(species),
      {
        title: `Show references of ${species}`,
      },
    ),
    button(".use", ["Use ", kbd(at + 1)], () => correctToRunnerUp(at), { title: `Correct it to ${species}` }),
  );

export function evidence() {
  const { photo, compared } = current;
  const row = selectedRow();
  const tile = selectedTile();
  if (!row) return h("section#evidence");
  const isUnknown = row.state === "unknown";
  const species = compared || row.name;
  const nearest = nearestReferences();
  const references = nearest.length || isUnknown ? nearest : otherReferences.value;
  const largeTile = () => (tile ? [figure(crop(photo, tile.box), h("strong", photo.id))] : []);
  const sideBySide = (reference) => () => [...largeTile(), largeReference(reference)];
  return h(
    "section#evidence",
    h("p#cover-note.hint", coverNote(row, tile)),
    h(
      ".comparison",
      tile &&
        figure(
          button(
            ".picture",
            crop(photo, tile.box),
            () => enlarge(row.name, [...largeTile(), ...(references ?? []).slice(0, 1).map(largeReference)]),
            { "aria-label": "Enlarge this tile" },
          ),
          h("span", { title: SCORE }, isUnknown ? "This photo" : `Score ${tile.score.toFixed(2)}`),
        ),
      references?.map((reference) =>
        figure(
          referenceButton(reference, sideBySide(reference)),
          h("span", { title: reference.credit }, reference.isMark ? "Mark" : reference.credit || "Reference"),
        ),
      ),
    ),
    h(
      ".row.caption",
      h("span.hint.grow", !isUnknown && references && caption(species, references, nearest)),
      isUnknown && tile && button("#name-it.primary", ["Name it ", kbd("C")], correct),
      tile &&
        button("#more-like-tile.small", "More like this", searchForTile, {
          title: "Search the survey for this tile (L)",
        }),
      row.tiles.length > 1 &&
        button("#next-tile.repeats.small", [`Tile ${current.tile + 1}/${row.tiles.length} `, kbd("T")], nextTile),
    ),
    !isUnknown &&
      tile?.runners_up.length > 0 &&
      h("ol#runners-up", h("li.heading", "Runners-up · click to compare"), tile.runners_up.map(runnerUp)),
  );
}
