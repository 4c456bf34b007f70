// The points, the line of the current θ with its errors, and the best line.

const CROWD = 60; // more points than this are drawn smaller, and labels need not avoid them

/** Split a list into batches, to be drawn as one shape each, so that a drag changes only one. */
function splitIntoBatches(list) {
  const count = Math.ceil(list.length / CROWD);
  return range(count).map((k) => list.slice(k * CROWD, (k + 1) * CROWD));
}

function drawData(view, run) {
  const { points, bowl, dataFrame, chosen, names, ridge, hasSquares } = state;
  const { em } = view;
  const titles = range(2).map((i) => (most) => shorten(names[i], most, names[1 - i]));
  const chart = makeChart(view, dataFrame, titles);
  const x0 = getX0();
  const placeOnLine = (theta, x1) => chart.toPixel([x1, estimate(theta, x0, x1)]);
  const pixels = points.map(chart.toPixel);
  const errors = points.map(([x1], i) => [pixels[i], placeOnLine(run.theta, x1)]);

  const lines = [
    { theta: run.theta, kind: "current", text: "θ", colour: "orange" },
    { theta: bowl.best, kind: "best", text: "θ*" },
    ...(ridge
      ? [{ theta: solveWithRidge(bowl, ridge), kind: "shrink", text: "ridge", colour: "green" }]
      : []),
  ].map((line) => ({ ...line, ends: dataFrame[0].map((x1) => placeOnLine(line.theta, x1)) }));
  const squares = hasSquares ? makeSquares(chart, errors, lines[0].ends, em) : null;

  const isCrowded = points.length > CROWD;
  view.svg.classList.toggle("crowded", isCrowded);
  const radius = (isCrowded ? 0.22 : 0.36) * em;
  const isLearning = state.method === "lms" && run.reached > 0;
  chart.draw({
    shapes: [
      ...(squares?.shapes ?? []),
      ...splitIntoBatches(errors).map((batch) => makeLines("error", batch)),
      ...lines.map(({ kind, ends }) => makeLine(kind, ends)),
      ...pixels.map((at) => makeDisc("point", at, radius)),
      makeDisc("chosen", pixels[chosen], radius + 0.3 * em),
      ...(isLearning
        ? [makeDisc("met", pixels[pickPoint(points, run.reached - 1)], 0.65 * em)]
        : []),
    ],
    labels: [
      ...(squares ? [squares.label] : []),
      ...lines.map((line) => labelLine(line, lines, chart.markerBox, em)),
      labelError(errors, chart.box, em),
    ],
    obstacles: isCrowded ? [] : pixels.map((at) => makeRectangle(at, [0.8 * em, 0.8 * em])),
  });
  return chart;
}

/** Label a line just above or below itself, toward the left, and if possible off the other lines. */
function labelLine({ text, colour, ends: [from, to] }, lines, box, em) {
  const label = { text, colour, font: "name" };
  const [width, height] = measureLabel(label, em);
  const findNormal = ([start, end]) => turnRight(normalize(minus(end, start)));
  // A label whose middle is this far from a line just touches it.
  const measureReach = ([x, y]) => (Math.abs(x) * width + Math.abs(y) * height) / 2;
  const isClear = (at) =>
    lines.every(({ ends }) => {
      const normal = findNormal(ends);
      return Math.abs(dot(normal, minus(at, ends[0]))) > measureReach(normal);
    });
  const normal = findNormal([from, to]);
  const offset = times(measureReach(normal) + 0.1 * em, normal);
  const spots = spaceEvenly(0.05, 0.95, 31)
    .map((share) => plus(from, times(share, minus(to, from))))
    .filter((at) => isInside(box, at))
    .flatMap((at) => [plus(at, offset), minus(at, offset)]);
  return { ...label, spots: [...spots.filter(isClear), ...spots] };
}

/** Label the leftmost or the rightmost error on its outer side, if it is long enough to see. */
function labelError(errors, box, em) {
  const label = { text: "e = y − ŷ", font: "note", colour: "orange" };
  const [width] = measureLabel(label, em);
  const sorted = errors.toSorted((a, b) => a[0][0] - b[0][0]);
  const spots = [-1, 1].flatMap((side) => {
    const [[x, from], [, to]] = sorted.at(side < 0 ? 0 : -1).map((at) => moveInside(box, at));
    return Math.abs(to - from) > 2.5 * em
      ? [[x + side * (width / 2 + 0.1 * em), (from + to) / 2]]
      : [];
  });
  return { ...label, spots };
}

/** Make a square on each error, and one in a corner that has their mean area, which is J. */
function makeSquares({ box }, errors, [lineStart, lineEnd], em) {
  const isRising = lineEnd[1] < lineStart[1];
  const outlines = errors.map(([[x, y], [, onLine]]) => {
    // Each square stands on the side of its error where the line does not cross it.
    const side = Math.abs(onLine - y);
    const left = y < onLine === isRising ? x - side : x;
    const top = Math.min(y, onLine);
    return listCorners({ left, top, right: left + side, bottom: top + side });
  });
  const side = rootMeanSquare(errors.map(([point, onLine]) => onLine[1] - point[1]));
  const [left, top] = [box.left + 0.3 * em, box.top + 0.3 * em];
  const average = listCorners({ left, top, right: left + side, bottom: top + side });
  const label = { text: `mean area = ${getCostName(state.bowl)}`, font: "note", colour: "orange" };
  const [width, height] = measureLabel(label, em);
  const spots = [
    [left + side + width / 2 + 0.1 * em, top + height / 2],
    [left + width / 2, top + side + height / 2],
    [left + width / 2, top + height / 2],
  ];
  return {
    shapes: [
      ...splitIntoBatches(outlines).map((batch) => makePolygons("square", batch)),
      makePolygon("mean-square", average),
    ],
    label: { ...label, spots },
  };
}
