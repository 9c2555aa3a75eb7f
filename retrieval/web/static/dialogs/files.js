// Choosing a folder or a table on this computer. A browser can't tell a page where a file is, so the server lists them.
import { h } from "../core/dom.js";
import { bound, button, counted, field, problem, submitting } from "../core/parts.js";
import { post } from "../core/server.js";
import { redraw } from "../core/state.js";
import { dialogButtons, openDialog } from "./dialog.js";

/** `kind` is "folder" or "table". Resolves to its path. */
export function askPath(title, kind, start = "") {
  const form = { path: start };
  let listing,
    error,
    asked = 0; // a reply counts only if nothing was typed or opened while it came

  function typed() {
    [asked, error] = [asked + 1, ""];
  }

  /** Resolves to whether the path is there. With `orAbove`, the folder above will do. */
  async function open(path, orAbove = false) {
    const own = ++asked;
    form.path = path;
    const reply = await post("folder", { path }).catch(({ message }) => ({ error: message }));
    if (own !== asked) return false;
    error = reply.error ?? (reply.exists || orAbove ? "" : `${path}: no such file or folder.`);
    if (!error) [listing, form.path] = [reply, reply.full];
    redraw();
    return !error;
  }

  /** What the field says is what is meant, whether or not Enter was pressed. */
  async function follow(close, isChoosing) {
    if (!(await open(form.path))) return;
    if (kind === "table" ? listing.file : isChoosing && !listing.file) return close(listing.file ?? listing.path);
    if (listing.file) error = "That is a file. This is the folder that holds it.";
    redraw();
  }

  open(start, true).then((isOpen) => isOpen || asked > 1 || open(""));
  return openDialog("files", title, (close) => [
    h(
      "form.row",
      { onsubmit: submitting(() => follow(close, false)) },
      button(".repeats", "↑ Up", () => open(listing.parent), { disabled: !listing?.parent }),
      h("input.grow", {
        ...bound(form, "path", typed),
        "aria-label": "Folder",
        spellcheck: "false",
        autofocus: true,
        mounted: (node) => node.select(),
      }),
      button("", "Project", () => open("")),
      button("", "Home", () => open("~")),
    ),
    problem(error),
    h(
      "ul.listing",
      listing?.folders.map(([name, path]) =>
        h(
          "li",
          button(".folder", name, () => open(path)),
        ),
      ),
      kind === "table" &&
        listing?.tables.map(([name, path]) =>
          h(
            "li",
            button(".table", name, () => close(path)),
          ),
        ),
    ),
    h(
      "form.row",
      { onsubmit: submitting(() => follow(close, true)) },
      h(
        "span.quiet.grow",
        kind === "folder" &&
          listing?.full === form.path &&
          `${counted(listing.photos, "photo")} and ${counted(listing.folders.length, "folder")} here`,
      ),
      dialogButtons(close, kind === "folder" ? "Choose this folder" : "Open"),
    ),
  ]);
}

export function pathField(form, name, label, kind, hint, onChange) {
  async function browse() {
    form[name] = (await askPath(label, kind, form[name])) ?? form[name];
    onChange?.();
    redraw();
  }

  const input = h("input.grow", { ...bound(form, name, onChange), spellcheck: "false", autocomplete: "off" });
  return field(label, h("span.row", input, button(`#browse-${name}`, "Browse…", browse)), hint);
}
