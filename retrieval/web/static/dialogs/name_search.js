// Finding the names that some typed letters may mean.

const MOST = 8;
const SAME = 0;
const GENUS = 1;
const BEGINS = 2;
const WORDS_BEGIN = 3;
const CONTAINS = 4;
const MISTYPED = 5;

export const plain = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replaceAll("×", "x ")
    .replace(/[\s_.-]+/g, " ")
    .trim();

/** The best first, and of equals the earlier. A match with `isGuess` differs from what was typed by a slip or two. */
export function search(candidates, text) {
  const typed = plain(text);
  const words = typed.split(" ");
  const typedGenus = typed.replace(/ spp?$/, "");
  const genus = candidates.find(({ genus }) => genus && plain(genus) === typedGenus)?.genus;
  const ranked = [];
  for (const candidate of candidates) {
    candidate.plain ??= plain(candidate.name); // kept, since there may be thousands at each key
    const place = rank(candidate.plain, typed, words);
    if (place != null) ranked.push([place, candidate]);
  }
  if (genus) ranked.push([GENUS, { name: `${genus} sp.`, source: "genus" }]);
  const found = new Map();
  for (const [place, candidate] of ranked.sort(([first], [second]) => first - second)) {
    if (found.size < MOST && !found.has(candidate.name))
      found.set(candidate.name, { ...candidate, isSame: place === SAME, isGuess: place === MISTYPED });
  }
  return [...found.values()];
}

function rank(name, typed, words) {
  if (name === typed) return SAME;
  if (name.startsWith(typed)) return BEGINS;
  let next = 0;
  for (const word of name.split(" ")) if (next < words.length && word.startsWith(words[next])) next += 1;
  if (next === words.length) return WORDS_BEGIN;
  if (name.includes(typed)) return CONTAINS;
  return typed.length >= 4 && slips(typed, name) <= (typed.length >= 7 ? 2 : 1) ? MISTYPED : null;
}

/** The Levenshtein distance: the fewest letters to change for `typed` to become the start of `name`. */
function slips(typed, name) {
  const start = name.slice(0, typed.length + 2);
  let row = Array.from({ length: start.length + 1 }, (_, at) => at);
  for (let line = 0; line < typed.length; line += 1) {
    const next = [line + 1];
    for (let at = 0; at < start.length; at += 1) {
      next.push(Math.min(next[at] + 1, row[at + 1] + 1, row[at] + (typed[line] === start[at] ? 0 : 1)));
    }
    row = next;
    if (Math.min(...row) > 2) break;
  }
  return Math.min(...row);
}
