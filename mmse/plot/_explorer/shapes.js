// Shapes as data, {tag, text, ...attributes} in pixels, and how they get into an svg element.
// Text is only ever set as text.

const FAR = 1e6; // pixels, beyond which browsers draw slowly or not at all

const findElement = (id) => document.getElementById(id);
const roundPixel = (at) => Math.round(10 * clamp(at, -FAR, FAR)) / 10;
const formatPixel = ([x, y]) => `${roundPixel(x)},${roundPixel(y)}`;
const formatPath = (points) => `M${points.map(formatPixel).join("L")}`;

const makeLines = (kind, parts) => ({
  tag: "path",
  class: kind,
  d: parts.map(formatPath).join(""),
});
const makeLine = (kind, points) => makeLines(kind, [points]);

function makePolygons(kind, parts) {
  return { tag: "path", class: kind, d: parts.map((part) => `${formatPath(part)}Z`).join("") };
}
const makePolygon = (kind, points) => makePolygons(kind, [points]);

function makeDisc(kind, [x, y], radius) {
  return { tag: "circle", class: kind, cx: roundPixel(x), cy: roundPixel(y), r: radius };
}

/** Make a shape about a point, with evenly spaced corners at these distances from it. */
function makeSymbol(kind, at, radii) {
  const corners = radii.map((radius, i) => {
    const angle = (2 * Math.PI * i) / radii.length;
    return plus(at, times(radius, [Math.sin(angle), -Math.cos(angle)]));
  });
  return makePolygon(kind, corners);
}

/** Make an arrow as one outline, whose shaft is a fifth as wide as its head is long. */
function makeArrow(kind, tail, tip, headLength) {
  const forward = normalize(minus(tip, tail));
  const head = Math.min(headLength, norm(minus(tip, tail)));
  const neck = minus(tip, times(head, forward));
  const traceSide = (sign) => {
    const shift = (at, share) => plus(at, times(sign * share * head, turnRight(forward)));
    return [shift(tail, 0.1), shift(neck, 0.1), shift(neck, 0.42)];
  };
  return makePolygon(kind, [...traceSide(1), tip, ...traceSide(-1).reverse()]);
}

// A rectangle is {left, top, right, bottom}.

function makeRectangle([x, y], [width, height]) {
  return { left: x - width / 2, top: y - height / 2, right: x + width / 2, bottom: y + height / 2 };
}

function shrinkRectangle({ left, top, right, bottom }, margin) {
  return { left: left + margin, top: top + margin, right: right - margin, bottom: bottom - margin };
}

const listCorners = ({ left, top, right, bottom }) => [
  [left, top],
  [right, top],
  [right, bottom],
  [left, bottom],
];

const moveInside = (box, [x, y]) => [clamp(x, box.left, box.right), clamp(y, box.top, box.bottom)];
const isInside = (box, [x, y]) =>
  x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
const doOverlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

const paintedShapes = new WeakMap(); // the shape that each node shows, which is slow to read from it

/** Make a group's children these shapes, and touch only what has changed. */
function paint(group, shapes) {
  const nodes = [...group.children];
  shapes.forEach((shape, i) => {
    let node = nodes[i];
    let before = paintedShapes.get(node);
    // Shapes of one tag and class have the same attributes, so their node can serve again.
    if (!before || before.tag !== shape.tag || before.class !== shape.class) {
      node = document.createElementNS(group.namespaceURI, shape.tag);
      before = { tag: shape.tag };
      if (nodes[i]) nodes[i].replaceWith(node);
      else group.append(node);
    }
    for (const name in shape) {
      if (shape[name] === before[name]) continue;
      if (name === "text") node.textContent = shape.text;
      else node.setAttribute(name, shape[name]);
    }
    paintedShapes.set(node, shape);
  });
  for (const node of nodes.slice(shapes.length)) node.remove();
}

function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Return an svg element as a view: with its size, its bounds, and its font's size as `em`. */
function measureView(svg) {
  const { width, height } = svg.getBoundingClientRect();
  const bounds = { left: 0, top: 0, right: width, bottom: height };
  return { svg, width, height, bounds, em: parseFloat(getComputedStyle(svg).fontSize) };
}
