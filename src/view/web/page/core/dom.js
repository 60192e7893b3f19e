// Keeps the document true to a description of it, and touches only the nodes that differ.
// Text only ever becomes a text node, except through the prop `html`.

/** @typedef {Shape | string | number | boolean | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/**
 * Besides attributes and `on…` handlers, there are these:
 * - `key` tells an element from its siblings.
 * - `inputs` is a list. While its items stay the same, the element is not looked at.
 * - `placed` and `drawn` get the node once it is in the document: the first time, and every time.
 * @typedef {Record<string, any>} Props
 */

const SVG_TAGS = ["svg", "path"];
const TEXT = "#text";
const NOT_ATTRIBUTES = ["key", "inputs", "placed", "drawn", "class"];

export class Shape {
  /**
   * @param {string} selector
   * @param {Props} props
   * @param {(Child | (() => Child))[]} content
   */
  constructor(selector, props, content) {
    this.selector = selector;
    this.props = props;
    this.content = content;
    /** @type {Map<string, Shape>} */
    this.children = new Map();
    /** @type {any} */
    this.node = null;
  }
}

/**
 * Describes an element, as in `h("a.link", { href }, "text")`. A function among the children is only called if the
 * element's `inputs` have changed.
 * @param {string} selector
 * @param {(Props | Child | (() => Child))[]} rest
 */
export function h(selector, ...rest) {
  const hasProps = rest[0]?.constructor === Object;
  const props = /** @type {Props} */ (hasProps ? rest.shift() : {});
  return new Shape(selector, props, /** @type {Child[]} */ (rest));
}

/** @type {(() => void)[]} */
let afterwards = [];
/** @type {Map<string, Shape>} */
let page = new Map();

/**
 * @param {Element} root
 * @param {Child} content
 */
export function draw(root, content) {
  page = updateChildren(root, page, [content]);
  const calls = afterwards;
  afterwards = [];
  for (const call of calls) call();
}

/** @param {(Child | (() => Child))[]} content */
function byKey(content) {
  /** @type {Map<string, Shape>} */
  const shapes = new Map();
  /** @type {Map<string, number>} */
  const seen = new Map();
  for (const child of content.map((one) => (typeof one === "function" ? one() : one)).flat(2)) {
    if (child === null || child === undefined || child === "" || typeof child === "boolean") continue;
    const shape = child instanceof Shape ? child : new Shape(TEXT, { data: String(child) }, []);
    const name = `${shape.selector} ${shape.props.key}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    shapes.set(`${seen.get(name)} ${name}`, shape);
  }
  return shapes;
}

/**
 * @param {Element} parent
 * @param {Map<string, Shape>} before
 * @param {(Child | (() => Child))[]} content
 */
function updateChildren(parent, before, content) {
  const after = byKey(content);
  // Old nodes go first, so that no node that stays has to move and lose its focus.
  for (const [key, shape] of before) if (!after.has(key)) shape.node.remove();
  let next = parent.firstChild;
  for (const [key, shape] of after) {
    const former = before.get(key);
    if (former && hasSameInputs(former, shape)) after.set(key, former);
    else update(shape, former);
    const node = after.get(key)?.node;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  return after;
}

/**
 * @param {Shape} former
 * @param {Shape} shape
 */
function hasSameInputs(former, shape) {
  /** @type {unknown[] | undefined} */
  const inputs = shape.props.inputs;
  return inputs?.every((input, index) => input === former.props.inputs?.[index]) ?? false;
}

/**
 * @param {Shape} shape
 * @param {Shape | undefined} former
 */
function update(shape, former) {
  const { props } = shape;
  const [tag, ...classes] = shape.selector.split(".");
  const node = former?.node ?? create(tag);
  shape.node = node;
  if (tag === TEXT) {
    if (node.data !== props.data) node.data = props.data;
    return;
  }
  shape.children = updateChildren(node, former?.children ?? new Map(), shape.content);
  shape.content = [];

  const className = [...classes, props.class].filter(Boolean).join(" ");
  if ((node.getAttribute("class") ?? "") !== className) node.setAttribute("class", className);
  for (const name in { ...former?.props, ...props }) {
    if (!NOT_ATTRIBUTES.includes(name)) setProp(node, name, props[name], former?.props[name]);
  }
  if (props.placed && !former) afterwards.push(() => props.placed(node));
  if (props.drawn) afterwards.push(() => props.drawn(node));
}

/** @param {string} tag */
function create(tag) {
  if (tag === TEXT) return document.createTextNode("");
  return SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
}

/**
 * @param {any} node
 * @param {string} name
 * @param {any} value
 * @param {any} former
 */
function setProp(node, name, value, former) {
  // A person changes these props too, so they are compared with the node and not with their former value.
  if (name === "value" || name === "checked") {
    if (node[name] !== value || (node.tagName === "OPTION" && former === undefined)) node[name] = value;
  } else if (name === "style") {
    for (const key in value) if (value[key] !== former?.[key]) node.style.setProperty(key, value[key]);
  } else if (value === former) return;
  else if (name === "html") node.innerHTML = value;
  else if (name.startsWith("on")) node[name] = value ?? null;
  else if (value === false || value === null || value === undefined) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
