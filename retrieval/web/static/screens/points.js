// Naming random points, one key each. The machine's guess is never shown, or it would sway the answer.
import { about, allSaved, decide, unsaved } from "../core/decide.js";
import { h } from "../core/dom.js";
import { bound, button, checkbox, counted, field, kbd, number, problem, select, submitting } from "../core/parts.js";
import { get } from "../core/server.js";
import { address, redraw, say, state } from "../core/state.js";
import { isRunning, runJob } from "../core/sync.js";
import { pathField } from "../dialogs/files.js";
import { ANOTHER_PLANT, askName } from "../dialogs/name.js";

const PICTURES_AHEAD = 8;
const FEW_LEFT = 20; // the next round is drawn from here on, or sooner if drawing is slow
const MARGINS_PAUSE = 2000;
const MOST_MARGINS = 12;
const FREE_KEYS = [..."abcdefghijklmopqrstvwxz1234567890"]; // N, U and Y have their own uses
const form = { species: "", by: "", wanted: 1, table: "", is_random: false };
const answers = new Map(); // by key; a name keeps its key for as long as the page is open
const pictures = new Map();
const answered = new Map(); // the points that the server may not have heard of when it sent the list
let waiting, named, columns, margins, error, note;
let isDrawing = false;
let loads = 0;
let drawSeconds = 0;
let marginsAt = -Infinity;
let marginsTimer;

const spotUrl = ({ key, x, y, turn }) => `spots/${key}/${x},${y}?turn=${turn}`;
const left = () => (waiting ?? []).filter(({ id }) => !answered.has(id));

function giveKey({ name, background }) {
  if ([...answers.values()].some((one) => one.name === name)) return;
  const words = name.toLowerCase().split(" ");
  const key = [...words.map((word) => word[0]), ...words.join(""), ...FREE_KEYS].find(
    (letter) => FREE_KEYS.includes(letter) && !answers.has(letter),
  );
  if (key) answers.set(key, { name, background });
}

function loadPictures() {
  const wanted = left().slice(0, PICTURES_AHEAD).map(spotUrl);
  for (const url of pictures.keys()) if (!wanted.includes(url)) pictures.delete(url);
  // Two at a time, so that an answer never waits for a connection.
  const isLoading = (url) => pictures.get(url)?.state === "loading";
  for (const url of wanted) {
    if (pictures.has(url) || wanted.filter(isLoading).length >= 2) continue;
    const picture = { state: "loading", image: Object.assign(new Image(), { src: url }) };
    pictures.set(url, picture);
    picture.image
      .decode()
      .then(
        () => (picture.state = "ready"),
        () => (picture.state = "gone"),
      )
      .then(() => (redraw(), loadPictures()));
  }
}

async function loadMargins() {
  clearTimeout(marginsTimer);
  const wait = marginsAt + MARGINS_PAUSE - performance.now();
  if (wait > 0) return void (marginsTimer = setTimeout(loadMargins, wait));
  marginsAt = performance.now();
  // A comparison that can't be made yet falls back on the plain means.
  const compared = form.by && (await get("margins", { change: form.by }).catch(() => null));
  const rows = compared || (await get("margins").catch(() => []));
  margins = { rows: rows.filter(({ margin }) => margin != null), isChange: Boolean(compared) };
  redraw();
}

export async function load(isNew) {
  if (!isNew && left().length) return;
  const mine = (loads += 1);
  const saved = [...answered].filter(([, isSaved]) => isSaved).map(([id]) => id);
  const reply = await get("points");
  if (mine !== loads) return;
  for (const id of saved) answered.delete(id); // if one of them waits again, it was undone
  ({ points: waiting, named, columns } = reply);
  reply.names.forEach(giveKey);
  loadPictures();
  redraw();
  if (named) loadMargins();
}

async function draw() {
  if (isDrawing || isRunning("points")) return;
  [isDrawing, error] = [true, ""];
  redraw();
  try {
    const start = performance.now();
    await runJob("points", { species: [form.species].filter(Boolean), by: [form.by].filter(Boolean) });
    drawSeconds = (performance.now() - start) / 1000;
    await load(true);
  } catch ({ message }) {
    error = message;
  }
  isDrawing = false;
  redraw();
}

/** A key that comes before its picture would be an answer to nothing. */
function shown() {
  const [point] = left();
  return point && pictures.get(spotUrl(point))?.state !== "loading" && pictures.has(spotUrl(point)) ? point : null;
}

function answer({ name, background = false }, point = shown()) {
  if (!point) return;
  answered.set(point.id, false);
  const action = { action: "point", photos: about({ id: point.photo, key: point.key }), point: point.id };
  decide({ ...action, name, background }).then((reply) => {
    reply ? answered.set(point.id, true) : answered.delete(point.id);
    loadPictures();
    redraw();
  });
  loadPictures();
  redraw();
  // A quick person names a point a second, and drawing slows down while they do.
  if (left().length < Math.min(Math.max(FEW_LEFT, 3 * drawSeconds), 3 * FEW_LEFT) && !error) allSaved().then(draw);
}

async function answerByName() {
  const point = shown();
  const chosen = point && (await askName("What is at the cross?", { backgrounds: true }));
  if (!chosen) return;
  const one = { name: chosen.means ?? chosen.name, background: chosen.source === "background" };
  if (one.name !== ANOTHER_PLANT) giveKey(one);
  answer(one, point);
}

const fixedKeys = {
  n: ["Any other name", answerByName],
  ".": [ANOTHER_PLANT, () => answer({ name: ANOTHER_PLANT })],
  "-": ["Can't tell", () => answer({ name: "" })],
};

export const keys = () => ({
  ...Object.fromEntries([...answers].map(([key, one]) => [key, [one.name, () => answer(one)]])),
  ...fixedKeys,
  ...(!left().length && { "+": ["Draw points", draw] }),
});

function spot(point, zoom, label) {
  const corner = 50 - 50 / zoom;
  const arms = `M50,${50 - 9 / zoom} v${7 / zoom} M50,${50 + 2 / zoom} v${7 / zoom} M${50 - 9 / zoom},50 h${7 / zoom} M${50 + 2 / zoom},50 h${7 / zoom}`;
  return h(
    "svg.spot",
    { viewBox: `${corner} ${corner} ${100 / zoom} ${100 / zoom}`, role: "img", "aria-label": label },
    h("image", { key: point.id, href: spotUrl(point), width: 100, height: 100 }),
    h("path.under", { d: arms }),
    h("path.over", { d: arms }),
  );
}

function stage() {
  const point = shown();
  if (point && pictures.get(spotUrl(point)).state === "gone")
    return h("p.caution", `${point.photo} is out of reach. `, h("a", { href: "#project" }, "Find it again"));
  if (point)
    return h(
      "#spots",
      { "data-point": point.id, "data-photo": point.photo, "data-place": `${point.x},${point.y}` },
      spot(point, 4, "The point, magnified"),
      spot(point, 1, "The point with its surroundings"),
    );
  if (!waiting || left().length || isDrawing) return h("#spots.waiting", isDrawing ? "Drawing points…" : "");
  return h(
    "section.box",
    h(
      "p",
      "Name what lies exactly under the cross at each random point. The points correct the map's cover, give it a margin, and teach the map. You can stop at any point.",
    ),
    state.status.survey.waiting > 0 &&
      h("p.caution", "Photos that are not scored yet get their points in a later round."),
    h(".row", button("#draw-points.primary", ["Draw points ", kbd("+")], draw)),
  );
}

function moreNeeded({ margin, points }) {
  const wanted = Number(form.wanted);
  if (!(wanted > 0)) return "";
  return margin <= wanted ? "✓" : number(Math.ceil((points * ((margin / wanted) ** 2 - 1)) / 10) * 10);
}

function marginTable() {
  if (!margins?.rows.length) return h("p.hint", "The margins appear here once some points are named.");
  const rows = [...margins.rows].sort(
    (first, second) => (second.species === form.species) - (first.species === form.species),
  );
  const headings = ["", margins.isChange ? `Difference by ${form.by}` : "Cover", "Margin", "More points"];
  return h(
    "table#margins",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) => h("th", heading)),
      ),
    ),
    h(
      "tbody",
      rows
        .slice(0, MOST_MARGINS)
        .map((row) =>
          h(
            "tr",
            h("td.name", row.species, margins.isChange && h(".hint", row[form.by])),
            h("td", row.cover.toFixed(1)),
            h("td", `± ${row.margin.toFixed(1)}`),
            h("td", moreNeeded(row)),
          ),
        ),
    ),
  );
}

async function readTable() {
  [note, error] = ["", ""];
  try {
    note = (await runJob("named", { table: form.table, is_random: form.is_random }))?.result;
  } catch ({ message }) {
    error = message;
  }
  redraw();
}

function focusChanged() {
  marginsAt = -Infinity;
  loadMargins();
  say("That counts from the next round of points.");
  document.activeElement.blur(); // or the next answer's key would choose from the list
}

export const view = () =>
  h(
    "main.page.points",
    h(
      ".naming",
      stage(),
      problem(error),
      h(
        "#answers.row.wrap",
        Object.entries(keys())
          .filter(([key]) => key !== "+")
          .map(([key, [label, action]]) =>
            button(".repeats", [kbd(key.toUpperCase()), " ", label], action, { disabled: !shown() }),
          ),
      ),
    ),
    h(
      "aside.box",
      h("h3#named", `${counted((named ?? 0) + answered.size, "point")} named`, unsaved.size > 3 && " (saving)"),
      marginTable(),
      field(
        "Wanted margin, in points of cover",
        h("input.short", { ...bound(form, "wanted"), type: "number", min: 0.1, step: 0.1 }),
      ),
      field(
        "The species that matters most",
        select(
          form,
          "species",
          [["", "All alike"], ...[...answers.values()].map(({ name }) => [name, name])],
          focusChanged,
        ),
      ),
      field(
        "The comparison that matters most",
        select(form, "by", [["", "None"], ...(columns ?? []).map((name) => [name, name])], focusChanged),
      ),
      h("a", { href: address("results") }, "See the results"),
      h(
        "details",
        h("summary", "Points that you already have"),
        h(
          "form",
          { onsubmit: submitting(readTable) },
          pathField(
            form,
            "table",
            "File of points",
            "table",
            "From CoralNet or SamplePoint, or a folder of CPCe's files.",
          ),
          checkbox(form, "is_random", "It is another table, of points placed at random or on a grid"),
          h(".row.end", h("button#read-points", { disabled: isRunning("named") }, "Read them")),
          note && h("p.caution", note),
        ),
      ),
    ),
  );
