// Saying what a mark did to its photo's cover. One click can move a lot, and another puts it right.
import { percent } from "../core/parts.js";
import { say, state } from "../core/state.js";

const LEAST_POINTS = 2;
const LARGE_POINTS = 25;
const MOST_TOLD = 2;
let watched;

const coversOf = ({ items }) => new Map(items.map(({ name, cover }) => [name, cover?.percent ?? 0]));

export function watchShift(photo, { name, message }) {
  watched = { id: photo.id, before: coversOf(photo), marked: name, saved: message, told: message };
}

/** Until the next message takes its place. */
export function tellShift(photo) {
  if (watched?.id !== photo.id || state.message.text !== watched.told) return;
  const now = coversOf(photo);
  const shifts = [...new Set([...watched.before.keys(), ...now.keys()])]
    .map((name) => ({ name, from: watched.before.get(name) ?? 0, to: now.get(name) ?? 0 }))
    .filter(({ from, to }) => Math.abs(to - from) >= LEAST_POINTS)
    .sort((first, second) => Math.abs(second.to - second.from) - Math.abs(first.to - first.from));
  const figure = (value) => (value ? percent(value) : "0%");
  const told = shifts.slice(0, MOST_TOLD).map(({ name, from, to }) => `${name} ${figure(from)} → ${figure(to)}`);
  const loser = shifts.find(({ name, from, to }) => name !== watched.marked && from - to >= LARGE_POINTS);
  const advice = loser ? ` If that is too much, click on some ${loser.name} and name it too.` : "";
  watched.told = told.length ? `${watched.saved} Cover: ${told.join(", ")}.${advice}` : watched.saved;
  say(watched.told);
}
