// Axes with a grid, ticks and titles, which the flat views share.

const MARKER_MARGIN = 0.8; // ems between a marker's middle and the edge of the axes, at least

/** Return about `count` round values within a range, each as {value, text}. */
function makeTicks([low, high], count) {
  const step = roundDown((2 * (high - low)) / Math.max(count, 4));
  const first = Math.ceil(low / step);
  // Far from 0, neighbouring ticks differ only in their later digits.
  const digits = clamp(Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1, 4, 17);
  return range(Math.floor(high / step) - first + 1).map((k) => {
    const value = (first + k) * step;
    return { value, text: formatNumber(value, digits) };
  });
}

const makeUpTicks = ({ height, em }, span) => makeTicks(span, clamp(height / em / 3, 4, 6));

function measureWidestTick(ticks, em) {
  return Math.max(em, ...ticks.map(({ text }) => measureLabel({ text, font: "tick" }, em)[0]));
}

/** Return the rectangle inside a view's axes, which leaves room at its left for these ticks. */
function chooseBox({ width, height, em }, upTicks) {
  // Steps of half an em keep the axes still while the ticks change a little.
  const left = (1.6 + Math.ceil((2 * measureWidestTick(upTicks, em)) / em) / 2) * em;
  return { left, top: 0.4 * em, right: width - em, bottom: height - 2.7 * em };
}

/**
 * Return axes over two ranges, with maps to and from pixels, and `draw` to fill the view.
 * Each of `titles` is a function that cuts its title to a given number of characters.
 */
function makeChart(
  view,
  ranges,
  titles,
  upTicks = makeUpTicks(view, ranges[1]),
  box = chooseBox(view, upTicks),
) {
  const { svg, em } = view;
  const [[xLow, xHigh], [yLow, yHigh]] = ranges;
  const [width, height] = [box.right - box.left, box.bottom - box.top];
  const toPixel = ([x, y]) => [
    box.left + (width * (x - xLow)) / (xHigh - xLow),
    box.bottom - (height * (y - yLow)) / (yHigh - yLow),
  ];
  const markerBox = shrinkRectangle(box, MARKER_MARGIN * em);

  /** Return the values at a pixel, or at the nearest one that has room for a marker. */
  function fromPixel(at) {
    const [x, y] = moveInside(markerBox, at);
    return [
      xLow + ((x - box.left) / width) * (xHigh - xLow),
      yLow + ((box.bottom - y) / height) * (yHigh - yLow),
    ];
  }

  const tickRoom = measureWidestTick(makeTicks(ranges[0], 5), em) + 2 * em;
  const acrossTicks = makeTicks(ranges[0], Math.min(7, width / tickRoom));
  const toX = (value) => toPixel([value, yLow])[0];
  const toY = (value) => toPixel([xLow, value])[1];
  const traceGrid = (xs, ys) => [
    ...xs.map(toX).map((x) => [box.top, box.bottom].map((y) => [x, y])),
    ...ys.map(toY).map((y) => [box.left, box.right].map((x) => [x, y])),
  ];

  function listAxisLabels() {
    const [across, up] = [fitTitle(titles[0], width, em), fitTitle(titles[1], height, em)];
    return [
      { text: across, font: "title", spots: [[box.left + width / 2, box.bottom + 1.98 * em]] },
      { text: up, font: "title", spots: [[0.75 * em, box.top + height / 2]], isUpright: true },
      ...acrossTicks.map(({ value, text }) => {
        return { text, font: "tick", spots: [[toX(value), box.bottom + 0.66 * em]] };
      }),
      ...upTicks.map(({ value, text }) => {
        const [textWidth] = measureLabel({ text, font: "tick" }, em);
        return { text, font: "tick", spots: [[box.left - 0.1 * em - textWidth / 2, toY(value)]] };
      }),
    ];
  }

  /** Draw shapes that are cut at the axes, then markers, and then labels clear of `obstacles`. */
  function draw({ shapes, markers = [], labels = [], obstacles = [] }) {
    const [inner, outer] = svg.children;
    const viewBox = [box.left, box.top, width, height];
    setAttributes(inner, { x: box.left, y: box.top, width, height, viewBox });
    const values = [acrossTicks, upTicks].map((ticks) => ticks.map((tick) => tick.value));
    const grid = [makeLines("grid", traceGrid(...values)), makeLines("zero", traceGrid([0], [0]))];
    paint(inner, [...grid, ...shapes]);
    const allLabels = [...listAxisLabels(), ...labels.map((label) => ({ ...label, within: box }))];
    const frame = makePolygon("box", listCorners(box));
    paint(outer, [frame, ...markers, ...placeLabels(view, allLabels, obstacles)]);
  }

  return { box, markerBox, toPixel, fromPixel, draw };
}
