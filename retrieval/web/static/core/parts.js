// Small pieces that several screens use.
import { h } from "./dom.js";
import { redraw } from "./state.js";

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const percent = (value) => (value < 1 ? "<1%" : `${value < 10 ? Number(value.toFixed(1)) : Math.round(value)}%`);
export const kbd = (key) => h("kbd", key);
export const swatch = (colour) => h("span.swatch", { style: { background: colour } });
export const problem = (text) => text && h("p.problem", { role: "alert" }, text);
export const matches = (text, typed) => text.toLowerCase().includes(typed.trim().toLowerCase());

export const button = (selector, label, onclick, more = {}) =>
  h(`button${selector}`, { type: "button", onclick: () => onclick(), ...more }, label);

export function duration(seconds) {
  if (seconds < 60) return `${Math.max(Math.ceil(seconds / 5) * 5, 5)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** The properties that tie a field to `form[name]`. */
export function bound(form, name, onChange) {
  const isFlag = typeof form[name] === "boolean";
  const oninput = ({ target }) => {
    form[name] = isFlag ? target.checked : target.value;
    onChange?.();
    redraw();
  };
  return { name, oninput, ...(isFlag ? { type: "checkbox", checked: form[name] } : { value: String(form[name]) }) };
}

export const field = (label, control, hint) =>
  h("label.field", h("span.label", label), control, hint && h("span.hint", hint));
export const checkbox = (form, name, label, onChange) =>
  h("label.check", h("input", bound(form, name, onChange)), label);
export const select = (form, name, options, onChange) =>
  h(
    "select",
    bound(form, name, onChange),
    options.map(([value, label]) => h("option", { value }, label)),
  );

/** Radio buttons as cards. Each option is a value, a title and a line of explanation. */
export const choices = (form, name, options, onChange) =>
  h(
    ".choices",
    { role: "radiogroup" },
    options.map(([value, title, text]) =>
      h(
        "label.choice",
        h("input", { ...bound(form, name, onChange), type: "radio", value, checked: form[name] === value }),
        h("span", h("strong", title), text && h("span.hint", text)),
      ),
    ),
  );

export const submitting = (action) => (event) => {
  event.preventDefault();
  action();
};

export const tabs = (current, options, choose) =>
  h(
    ".tabs",
    { role: "tablist" },
    options.map(([value, label, count]) =>
      button(".repeats", [label, count != null && h("span.count", number(count))], () => choose(value), {
        role: "tab",
        "aria-selected": value === current,
      }),
    ),
  );

/** Each of `rows` is a list of cells, and a cell is its content or a whole `td`. */
export function table(selector, headings, rows) {
  const heading = (text) => h("th", text);
  const cell = (content) => (content?.tag === "td" ? content : h("td", content));
  const row = (cells) => h("tr", cells.map(cell));
  return h(`table${selector}`, h("thead", h("tr", headings.map(heading))), h("tbody", rows.map(row)));
}

/** Large figures side by side. Each pair is a value and its label. */
export function figures(...pairs) {
  const figure = ([value, label]) =>
    h("div", h("strong", typeof value === "number" ? number(value) : value), h("span.hint", label));
  return h(".figures", pairs.filter(Boolean).map(figure));
}

export const pager = (page, size, total, turn) =>
  total > size &&
  h(
    ".pager",
    button(".repeats", "←", () => turn(page - 1), { disabled: !page, "aria-label": "Previous page" }),
    h("span.quiet", `${number(page * size + 1)} to ${number(Math.min((page + 1) * size, total))} of ${number(total)}`),
    button(".repeats", "→", () => turn(page + 1), { disabled: (page + 1) * size >= total, "aria-label": "Next page" }),
  );

/** For the `mounted` of a row whose key says that it is the current one. */
export const reveal = (node) =>
  node.getAttribute("aria-current") === "true" && node.scrollIntoView({ block: "nearest" });
