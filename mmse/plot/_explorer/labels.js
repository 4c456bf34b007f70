// The one routine that places text in a view, so that no label covers another or leaves the view.
//
// A label is {text, font, colour}, and says where it may go in one of two ways. `spots` lists
// places for its middle, best first. `beside` gives a point that it names, and `gap` how far off.

const FONTS = {
  tick: { size: 0.88, weight: 400 },
  level: { size: 0.82, weight: 400 },
  title: { size: 1, weight: 400 },
  name: { size: 1.05, weight: 700 },
  note: { size: 0.9, weight: 700 },
};
const FONT_FAMILY = getComputedStyle(document.body).fontFamily;
const RULER = document.createElement("canvas").getContext("2d");
const BASELINE = 0.35; // ems from the middle of a line of text down to its baseline

// From a point toward its name: up and right, then up and left, and so on. Down is positive.
const DIRECTIONS = [
  [1, -1],
  [-1, -1],
  [1, 1],
  [-1, 1],
  [0, 1],
  [0, -1],
  [1, 0],
  [-1, 0],
];
const EXTRA_GAPS = [0, 1, 2, 3.5, 5]; // in ems; a name that has to stand off is joined by a line

/** Return the directions for a name, starting with those nearest to the one `preferred`. */
function sortDirections(preferred) {
  const agreement = (direction) => dot(normalize(direction), preferred);
  return DIRECTIONS.toSorted((a, b) => agreement(b) - agreement(a));
}

const measuredLabels = new Map(); // measuring is slow, and most labels recur in every frame
const MOST_MEASURED = 1000;

/** Return a label's width and height in pixels. */
function measureLabel({ text, font, isUpright }, em) {
  const key = `${font} ${em} ${text}`;
  if (measuredLabels.size > MOST_MEASURED) measuredLabels.clear();
  if (!measuredLabels.has(key)) {
    const { size, weight } = FONTS[font];
    RULER.font = `${weight} ${size * em}px ${FONT_FAMILY}`;
    const { width, fontBoundingBoxAscent, fontBoundingBoxDescent } = RULER.measureText(text);
    measuredLabels.set(key, [width + 0.2 * em, fontBoundingBoxAscent + fontBoundingBoxDescent + 1]);
  }
  const extent = measuredLabels.get(key);
  return isUpright ? extent.toReversed() : extent;
}

/**
 * Give each label in turn the first of its places that is free, and return the shapes to draw.
 * A label must stay in its own `within`, or else in the view. One with no free place is left out.
 */
function placeLabels(view, labels, obstacles = []) {
  const taken = [...obstacles];
  return labels.flatMap((label) => {
    const extent = measureLabel(label, view.em);
    const bounds = label.within ?? view.bounds;
    const isFree = ({ at }) => {
      const box = makeRectangle(at, extent);
      const fits = listCorners(box).every((corner) => isInside(bounds, corner));
      return fits && !taken.some((other) => doOverlap(box, other));
    };
    const place = listPlaces(label, extent, view.em).find(isFree);
    if (!place) return [];
    const box = makeRectangle(place.at, extent);
    taken.push(box);
    const text = makeText(label, place.at, view.em);
    if (!place.needsLeader) return [text];
    return [makeLine("leader", [label.beside, moveInside(box, label.beside)]), text];
  });
}

function listPlaces({ spots, beside, gap, directions = DIRECTIONS }, extent, em) {
  if (spots) return spots.map((at) => ({ at }));
  return EXTRA_GAPS.flatMap((extra) =>
    directions.map((direction) => {
      const edge = plus(beside, times(gap + extra * em, normalize(direction)));
      const at = edge.map((value, i) => value + (direction[i] * extent[i]) / 2);
      return { at, needsLeader: extra > 0 };
    }),
  );
}

function makeText({ text, font, colour = "", isUpright }, at, em) {
  const { size, weight } = FONTS[font];
  return {
    tag: "text",
    class: `${font} ${colour}`,
    transform: `translate(${formatPixel(at)}) rotate(${isUpright ? -90 : 0})`,
    y: roundPixel(BASELINE * size * em),
    "font-size": size * em,
    "font-weight": weight,
    text,
  };
}

/** Return the longest title that fits a length, where `write(most)` cuts its name to `most`. */
function fitTitle(write, length, em) {
  const fits = (text) => measureLabel({ text, font: "title" }, em)[0] <= length;
  const attempts = [48, 36, 28, 22, 17, 13, 10, 7];
  return write(attempts.find((most) => fits(write(most))) ?? attempts.at(-1));
}
