// Mean cover and its change, by the plot sheet's columns, and a plot's visits side by side.
import { h } from "../core/dom.js";
import { isRunning, settledRevision } from "../core/jobs.js";
import { button, checkbox, field, number, percent, problem, select } from "../core/parts.js";
import { photoUrl } from "../core/picture.js";
import { Latest, Resource } from "../core/requests.js";
import { get, withQuery } from "../core/server.js";
import { address, complain, say, state } from "../core/state.js";
import { community, communityBox, diversityBox } from "./community.js";

// The choices outlast a reload of this tab.
const kept = JSON.parse(sessionStorage.getItem("results") ?? "{}");
const form = { change: "", groups: "", unit: "", plot: "", ...kept.form };
const by = { ...kept.by };
let choices, advice, result, visitsAskedFor;

function query() {
  const chosen = Object.keys(by).filter((name) => by[name]);
  return [...chosen.map((name) => ["by", name]), ...["change", "groups", "unit"].map((name) => [name, form[name]])];
}

function takeChoices(reply) {
  choices = reply;
  for (const name of Object.keys(by)) if (!choices.columns.includes(name)) delete by[name];
  for (const name of choices.columns) by[name] ??= false;
  const offered = { change: choices.columns, groups: choices.groups, unit: choices.units };
  for (const [name, names] of Object.entries(offered)) if (!names.includes(form[name])) form[name] = "";
}

function takeSummary(reply) {
  result = { ...reply, query: new URLSearchParams([...query(), ["at", settledRevision()]]) };
}

const version = settledRevision;
const summary = new Resource(() => choices && withQuery("summary", query()), {
  version,
  onReply: takeSummary,
  onError: () => (result = null),
});
const visits = new Latest();
export const resources = [
  new Resource(() => "choices", { version, onReply: takeChoices }),
  summary,
  community,
  // The advice needs the index, which the results don't.
  new Resource(() => result && "advice", {
    version,
    onReply: (reply) => (advice = reply),
    onError: () => (advice = null),
  }),
];

const plotOf = ({ region, plot }) => [region, plot].filter(Boolean).join(" ");

function revisited() {
  const plots = Map.groupBy(
    state.visits.filter(({ plot }) => plot),
    plotOf,
  );
  return [...plots].filter(([, history]) => history.length > 1);
}

export function keepUp() {
  sessionStorage.setItem("results", JSON.stringify({ form, by }));
  const wanted = `${form.plot} ${settledRevision()}`;
  if (wanted === visitsAskedFor) return;
  visitsAskedFor = wanted;
  const ofPlot = revisited().find(([name]) => name === form.plot)?.[1] ?? [];
  const inOrder = ofPlot.toSorted((first, second) => (first.date ?? "").localeCompare(second.date ?? ""));
  const withPhoto = async (visit, signal) => ({
    visit,
    photo: await get(withQuery("latest", { id: visit.photos[0].id }), signal),
  });
  visits.run((signal) => Promise.all(inOrder.map((visit) => withPhoto(visit, signal))));
}

const figure = (value) => value?.toFixed(1).replace("-0.0", "0.0") ?? "";
const options = (none, names) => [["", none], ...names.map((name) => [name, name])];

function table(id, columns, rows, measure) {
  const figures = ["Replicates", measure, "Margin", "Low", "High", "By the map alone", "Points", "Unanswered, %"];
  const headings = [...columns, "Species", ...figures, "Note"];
  return h(
    ".scrolls.whole",
    { tabindex: 0 },
    h(
      `table#${id}`,
      h(
        "thead",
        h(
          "tr",
          headings.map((heading) => h("th", heading)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            [...columns, "species"].map((name) => h("td.name", row[name])),
            h("td", number(row.replicates)),
            ["cover", "margin", "low", "high", "map_cover"].map((name) => h("td", figure(row[name]))),
            h("td", number(row.points)),
            h("td", figure(row.unanswered)),
            h("td.hint", row.note),
          ),
        ),
      ),
    ),
  );
}

function downloads() {
  const files = [
    ["summary.csv", "Table"],
    result.contrasts.length > 0 && ["summary-contrasts.csv", "Differences in change"],
    result.hasPlots && ["summary-plots.csv", "Each plot's change"],
    result.diversity.length > 0 && ["summary-diversity.csv", "Diversity"],
    result.turnover.length > 0 && ["summary-turnover.csv", "Turnover"],
    result.hasVisits && ["summary-visits.csv", "Each visit"],
    result.hasYears && ["summary-gains-and-losses.csv", "Gains and losses"],
    result.hasYears && ["summary-first-records.csv", "First records"],
    ["summary-notes.csv", "Notes"],
    ["summary.xlsx", "Workbook"],
    ["chart.svg", "Chart"],
  ];
  // Asking for the results can start a scoring, of which the status hears only later.
  if (isRunning("scoring") || result.scoring > (state.status.jobs.scoring?.number ?? 0))
    return h("p.caution", "The maps are being brought up to date. The downloads follow.");
  return h(
    "#downloads.row.wrap",
    files
      .filter(Boolean)
      .map(([name, label]) => h("a.chip", { href: `summary/${name}?${result.query}`, download: name }, `↓ ${label}`)),
  );
}

function visitCard({ visit, photo }) {
  const size = { width: photo.width, height: photo.height, preserveAspectRatio: "none" };
  return h(
    "figure",
    h("a", { href: address("photos", photo.id) }, visit.date ?? visit.id),
    photo.width > 0 &&
      h(
        "svg",
        { viewBox: `0 0 ${photo.width} ${photo.height}`, role: "img", "aria-label": `The photo ${photo.id}` },
        h("image", { href: photoUrl(photo), ...size }),
        photo.shares &&
          h("image.tint", {
            href: `map?${new URLSearchParams({ id: photo.id, offered: 1, at: settledRevision() })}`,
            ...size,
          }),
      ),
    photo.shares?.map(([name, share]) => h(".hint", `${name} ${percent(share)}`)),
  );
}

function adviceBox() {
  const headings = ["Name", "Marks and points", "Photos", "Named rightly", "What would help"];
  const cells = ({ name, marks, photos, right, text }) => [
    name,
    number(marks),
    number(photos),
    right == null ? "" : `${Math.round(100 * right)}%`,
    text,
  ];
  return h(
    "section.box",
    h("h3", "How well each name is taught"),
    h(
      "p.hint",
      "Each mark is named by what was learned from other photos. Drawn points are hard ones, so they lower this.",
    ),
    h(
      ".scrolls.whole",
      h(
        "table#advice",
        h(
          "thead",
          h(
            "tr",
            headings.map((heading) => h("th", heading)),
          ),
        ),
        h(
          "tbody",
          advice.map((row) =>
            h(
              "tr",
              cells(row).map((cell) => h("td", cell)),
            ),
          ),
        ),
      ),
    ),
  );
}

const copy = () => navigator.clipboard.writeText(result.methods).then(() => say("The paragraph is copied."), complain);

export const view = () =>
  h(
    "main.page",
    h(
      ".column",
      h(".title", h("h2", "Results"), h("span.hint", "Cover, diversity and their change")),
      choices &&
        h(
          "section.box",
          h(
            "#by.row.wrap",
            h("span.label", "One mean for each"),
            choices.columns.map((name) => checkbox(by, name, name)),
          ),
          h(
            ".fields",
            field("Give the change along", select(form, "change", options("Nothing", choices.columns))),
            field("Add up species by", select(form, "groups", options("Nothing", choices.groups))),
            field("The replicate", select(form, "unit", options("As the plot sheet says", choices.units))),
          ),
          problem(summary.error?.message),
          result && [
            downloads(),
            h("img#chart", { src: `summary/chart.svg?${result.query}`, alt: "A chart of the table below" }),
            table("summary", result.columns, result.rows, result.isChange ? "Change" : "Cover"),
            result.contrasts.length > 0 && [
              h("h3", "How much more one group changed than another"),
              table("contrasts", result.columns, result.contrasts, "Difference"),
            ],
            result.isCut && h("p.hint", "The download has the rest of the rows."),
            result.notes.map((note, at) => h(at ? "p.caution" : "p.hint", note)),
            h("a", { href: address("points") }, "Name points to narrow the margins"),
          ],
        ),
      result?.hasVisits && diversityBox(result),
      communityBox(),
      advice?.length > 0 && adviceBox(),
      revisited().length > 0 &&
        h(
          "section.box",
          field(
            "A plot's visits, side by side",
            select(
              form,
              "plot",
              options(
                "Choose a plot…",
                revisited().map(([name]) => name),
              ),
            ),
          ),
          h("#visits", visits.value?.map(visitCard)),
        ),
      result &&
        h(
          "section.box",
          h("h3", "Methods"),
          h("p#results-methods.methods", result.methods),
          h(".row.end", button("", "Copy the paragraph", copy)),
        ),
    ),
  );
