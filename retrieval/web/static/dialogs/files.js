// Choosing a folder or a table on this computer. A browser can't tell a page where a file is, so the server lists them.
import { h } from "../core/dom.js";
import { bound, button, counted, field, problem, submitting } from "../core/parts.js";
import { Latest } from "../core/requests.js";
import { post } from "../core/server.js";
import { redraw } from "../core/state.js";
import { dialogButtons, openDialog } from "./dialog.js";

/** `kind` is "folder" or "table". Resolves to its path. */
export function askPath(title, kind, start = "") {
  const form = { path: start };
  const request = new Latest(); // typing, or opening another folder, aborts it
  let listing;

  async function list(path, signal) {
    const reply = await post("folder", { path }, signal);
    if (!reply.exists) throw new Error(`${path}: no such file or folder.`);
    return reply;
  }

  /** Resolves to whether `find(signal)` gave a listing. */
  async function show(find) {
    const found = await request.run(find);
    if (!found) return false;
    listing = found;
    form.path = found.full;
    redraw();
    return true;
  }

  function open(path) {
    form.path = path;
    return show((signal) => list(path, signal));
  }

  /** What the field says is what is meant, whether or not Enter was pressed. */
  async function follow(close, isChoosing) {
    if (!(await open(form.path))) return;
    const isChosen = kind === "table" ? listing.file : isChoosing && !listing.file;
    if (isChosen) return close(listing.file ?? listing.path);
    if (listing.file) request.error = new Error("That is a file. This is the folder that holds it.");
    redraw();
  }

  // A path that has gone opens the folder above it, or else the project's.
  show((signal) => post("folder", { path: start }, signal).catch(() => list("", signal)));
  return openDialog("files", title, (close) => [
    h(
      "form.row",
      { onsubmit: submitting(() => follow(close, false)) },
      button(".repeats", "↑ Up", () => open(listing.parent), { disabled: !listing?.parent }),
      h("input.grow", {
        ...bound(form, "path", () => request.forget()),
        "aria-label": "Folder",
        spellcheck: "false",
        autofocus: true,
        mounted: (node) => node.select(),
      }),
      button("", "Project", () => open("")),
      button("", "Home", () => open("~")),
    ),
    problem(request.error?.message),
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
