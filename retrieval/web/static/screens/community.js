// The parts of the Results tab on richness and diversity, and on the species that came and went.
import { h } from "../core/dom.js";
import { settledRevision } from "../core/jobs.js";
import { checkbox, field, number, pager, select, table, tabs } from "../core/parts.js";
import { picture, tileUrl } from "../core/picture.js";
import { Resource } from "../core/requests.js";
import { withQuery } from "../core/server.js";
import { address, redraw } from "../core/state.js";

const LISTS = { gains_and_losses: "Gains and losses", first_records: "First records", visits: "Each visit" };
const STATUSES = { sure: "Sure", doubtful: "Doubtful" };
const MEASURES = {
  richness: "Richness",
  confirmed_richness: "Confirmed richness",
  shannon: "Shannon",
  simpson: "Simpson",
  turnover: "Turnover",
  sure_turnover: "Sure turnover",
  gains: "Gains",
  sure_gains: "Sure gains",
  losses: "Losses",
  sure_losses: "Sure losses",
};

// No list is open at first, since a visit whose findings were shown can no longer be drawn blind.
const form = { list: "", plot: "", sure: false, page: 0 };
const query = () => ({ list: form.list, plot: form.plot, sure: form.sure ? 1 : "", page: form.page });
export const community = new Resource(() => form.list && withQuery("community", query()), { version: settledRevision });

function choose(changes) {
  Object.assign(form, { page: 0 }, changes);
  redraw();
}

const figure = (value) => value?.toFixed(2).replace("-0.00", "0.00") ?? "";

function meansTable(id, rows, columns, estimate) {
  const headings = [...columns, "Measure", estimate, "Low", "High", "Replicates", "Checked, %", "Note"];
  const cells = (row) => [
    ...columns.map((name) => h("td.name", row[name])),
    MEASURES[row.measure],
    ...[row.estimate, row.low, row.high].map(figure),
    number(row.replicates),
    Math.floor(row.percent_checked),
    h("td.hint", row.note),
  ];
  return h(".scrolls", { tabindex: 0 }, table(`#${id}.means`, headings, rows.map(cells)));
}

export function diversityBox({ diversity, turnover, turnoverColumns, columns, isChange, communityNotes }) {
  return h(
    "section.box",
    h("h3", "Richness and diversity"),
    diversity.length > 0 && meansTable("diversity", diversity, columns, isChange ? "Change" : "Mean"),
    turnover.length > 0 && [
      h("h3", "Turnover between years"),
      h("p.hint", "Turnover is the share of two visits' species that only one of them holds."),
      meansTable("turnover", turnover, turnoverColumns, "Mean"),
    ],
    communityNotes.map((note) => h("p.caution", note)),
  );
}

function card(row, what) {
  return h(
    `figure.card.${row.status}`,
    { key: `${row.visit} ${row.species}`, class: row.change },
    h(
      "a.picture",
      { href: address("photos", row.photo) },
      picture(tileUrl(row.picture, row.picture.box), `${row.species} in ${row.photo}`),
      h("span.badge", what),
    ),
    h("figcaption", h(".name", row.species), !row.change && h(".hint", visitName(row)), h(".hint", row.doubt)),
  );
}

const visitName = (row) => `${row.plot ?? row.visit}, ${row.date}`;

function gainsAndLosses(rows) {
  const byVisit = Map.groupBy(rows, (row) => row.visit);
  return [...byVisit.values()].map((changes) => [
    h("h4.name", `${changes[0].plot}: ${changes[0].earlier_date} to ${changes[0].date}`),
    h(
      ".cards",
      changes.map((row) => card(row, `${STATUSES[row.status]} ${row.change}`)),
    ),
  ]);
}

const firstRecords = (rows) =>
  h(
    ".cards",
    rows.map((row) => card(row, STATUSES[row.status])),
  );

function visitTable(rows) {
  const headings = ["Plot", "Date", "Checked", "Richness (confirmed)", "Shannon", "Simpson"];
  const withPart = (whole, part, format = number) => (whole == null ? "" : `${format(whole)} (${format(part)})`);
  const cells = (row) => [
    h("td.name", h("a", { href: address("photos", row.photo) }, row.plot ?? row.visit)),
    row.date,
    row.checked,
    withPart(row.richness, row.confirmed_richness),
    figure(row.shannon),
    figure(row.simpson),
    row.earlier_date,
    withPart(row.gains, row.sure_gains),
    withPart(row.losses, row.sure_losses),
    withPart(row.turnover, row.sure_turnover, figure),
  ];
  const since = ["Since", "Gains (sure)", "Losses (sure)", "Turnover (sure)"];
  return h(".scrolls.whole", { tabindex: 0 }, table("#visit-diversity", [...headings, ...since], rows.map(cells)));
}

const VIEWS = { gains_and_losses: gainsAndLosses, first_records: firstRecords, visits: visitTable };

function openList({ plots, list, rows, page, pageSize, total }) {
  const fromTheStart = () => (form.page = 0);
  return [
    h(
      ".fields",
      field("Plot", select(form, "plot", [["", "All plots"], ...plots.map((name) => [name, name])], fromTheStart)),
      list !== "visits" && checkbox(form, "sure", "Only those that are sure", fromTheStart),
    ),
    total > 0 ? VIEWS[list](rows) : h("p.hint", "There are none."),
    pager(page, pageSize, total, (page) => choose({ page })),
  ];
}

export const communityBox = () =>
  h(
    "section#community.box",
    h("h3", "What came and went"),
    tabs(form.list, Object.entries(LISTS), (list) => choose({ list })),
    h(
      "p.hint",
      form.list
        ? "A change is doubtful until a person has confirmed the plant in one visit, and ruled it out in the other."
        : "Choose a list. The visits that it shows can no longer be drawn for a blind sample.",
    ),
    form.list && community.last && openList(community.last),
  );
