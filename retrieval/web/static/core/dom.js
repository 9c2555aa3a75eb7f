// Views are functions that return plain descriptions, and `render` makes the page match them.
// Text only ever becomes text nodes, so a name can't become markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);

/** `h("button#save.primary", { onclick }, "Save")`. A changed `key` makes a new element; `mounted` is told of it. */
export function h(selector, ...rest) {
  const hasProperties = rest[0]?.constructor === Object && !rest[0].tag;
  const properties = hasProperties ? { ...rest.shift() } : {};
  const [head, ...classes] = selector.split(".");
  const [tag, id] = head.split("#");
  properties.id ??= id;
  properties.class = [...classes, properties.class].filter(Boolean).join(" ") || null;
  if (rest.flat(Infinity).some((child) => child?.constructor === Object && !child.tag))
    throw new Error(`The properties of ${selector} must come first.`);
  // A child that is left out keeps its place, so that the fields after it keep their focus.
  const asText = (child) => (child || child === 0 ? String(child) : "");
  const children = rest.flat(Infinity).map((child) => (child?.tag ? child : asText(child)));
  return { tag: tag || "div", properties, children };
}

export function render(parent, children) {
  const mounted = [];
  patchChildren(parent, children, mounted);
  for (const node of mounted) node.drawn.properties.mounted(node);
}

function patchChildren(parent, children, mounted) {
  const nodes = [...parent.childNodes];
  children.forEach((child, at) => patch(parent, nodes[at], child, mounted));
  for (const node of nodes.slice(children.length)) node.remove();
}

function patch(parent, old, wanted, mounted) {
  if (old?.drawn === wanted) return;
  const fits =
    old?.drawn !== undefined && old.drawn.tag === wanted.tag && old.drawn.properties?.key === wanted.properties?.key;
  const node = fits ? old : create(parent, wanted);
  if (wanted.tag) {
    if (!wanted.tag.includes("-")) patchChildren(node, wanted.children, mounted);
    setProperties(node, node.drawn?.properties ?? {}, wanted.properties);
    if (!fits && wanted.properties.mounted) mounted.push(node);
  } else {
    node.data = wanted;
  }
  node.drawn = wanted;
  if (!old) parent.append(node);
  else if (!fits) old.replaceWith(node);
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

function setProperties(node, before, now) {
  for (const name of Object.keys({ ...before, ...now })) {
    const value = now[name];
    if (name === "key" || name === "mounted") continue;
    if (PROPERTIES.has(name) && node.matches("input, select")) {
      if (node[name] !== value) keepingSelection(node, () => (node[name] = value ?? ""));
    } else if (name.startsWith("on")) {
      node[name] = value || null;
    } else if (name === "style") {
      for (const rule of Object.keys({ ...before.style, ...value })) node.style.setProperty(rule, value?.[rule] ?? "");
    } else if (value !== before[name]) {
      const isFlag = typeof value === "boolean" && !name.startsWith("aria-");
      if (value == null || (isFlag && !value)) node.removeAttribute(name);
      else node.setAttribute(name, isFlag ? "" : value);
    }
  }
}

/** A late reply can rewrite the field that a person is about to type over. What they type must still replace it all. */
function keepingSelection(field, rewrite) {
  const isAllSelected = field.selectionStart === 0 && field.selectionEnd === field.value.length;
  rewrite();
  if (isAllSelected && field === document.activeElement) field.select();
}

/** A view that is drawn again only when its arguments change. */
export function memo(view) {
  let given, drawn;
  return (...now) => {
    if (!given || now.some((value, at) => value !== given[at])) {
      drawn = view(...now);
      given = now;
    }
    return drawn;
  };
}
