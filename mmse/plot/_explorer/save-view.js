// A view as an SVG file that stands alone. Its styles become plain attributes, since programs for
// slides read little CSS.

const PAINT_PROPERTIES = [
  "fill",
  "fill-opacity",
  "stroke",
  "stroke-width",
  "stroke-opacity",
  "stroke-dasharray",
  "stroke-linecap",
  "stroke-linejoin",
];

function saveView(svg) {
  const text = new XMLSerializer().serializeToString(copyView(svg));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  link.download = `mmse-${svg.id}.svg`;
  link.click();
  URL.revokeObjectURL(link.href);
}

function copyView(svg) {
  const { width, height } = measureView(svg);
  const copy = document.createElementNS(svg.namespaceURI, "svg");
  const viewBox = `0 0 ${width} ${height}`;
  setAttributes(copy, {
    width,
    height,
    viewBox,
    "font-family": FONT_FAMILY,
    "text-anchor": "middle",
  });
  const fill = getComputedStyle(svg.closest("section")).backgroundColor;
  paint(copy, [{ tag: "rect", width, height, fill }]);
  copy.append(...[...svg.children].flatMap(copyShape));
  return copy;
}

/** Return the copies that draw a shape. Text with a halo takes two, as few programs draw it in one. */
function copyShape(node) {
  if (node.matches(".chosen")) return []; // the ring only tells which point the keys would move
  const copy = node.cloneNode(node.tagName === "text");
  copy.append(...[...node.children].flatMap(copyShape));
  const style = getComputedStyle(node);
  for (const name of PAINT_PROPERTIES) copy.setAttribute(name, style.getPropertyValue(name));
  if (node.tagName !== "text" || style.stroke === "none") return [copy];
  const letters = copy.cloneNode(true);
  letters.setAttribute("stroke", "none");
  copy.setAttribute("aria-hidden", true);
  return [copy, letters];
}
