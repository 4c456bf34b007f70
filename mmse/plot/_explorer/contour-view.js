// J over the weights: contours with their eigen-axes, or for one weight a parabola.

const OFF_SCREEN = 12; // frame units, which is beyond the edge of the widest view
const [SHORTEST_ARROW, LONGEST_ARROW] = [1.6, 4.5]; // ems; a shorter one would hide in θ's ring

const makeWeightTitle = (which) => (most) => shortenLabel(getPreset().labels, which, most);

/** Return axes that hold the whole frame, with its two units equally long on the screen. */
function makePlaneChart(view) {
  const { middle, unit, extent } = state.planeFrame;
  const chooseRanges = (box) => {
    const halves = [(box.right - box.left) / 2, (box.bottom - box.top) / 2];
    const scale = Math.min(
      ...halves.map((half, i) => (half - MARKER_MARGIN * view.em) / extent[i]),
    );
    return halves.map((half, i) =>
      [-1, 1].map((side) => middle[i] + (side * unit[i] * half) / scale),
    );
  };
  // The ticks' width sets the box, and the box sets the ticks, so a first guess comes before.
  const guess = makeUpTicks(view, chooseRanges(chooseBox(view, []))[1]);
  const box = chooseBox(view, guess);
  const ranges = chooseRanges(box);
  return makeChart(view, ranges, range(2).map(makeWeightTitle), makeUpTicks(view, ranges[1]), box);
}

function drawContours(view, run) {
  const { bowl, planeFrame } = state;
  const chart = makePlaneChart(view);
  const place = chart.toPixel;
  const reach = OFF_SCREEN * measureUnitAlong(planeFrame, bowl.vectors[1]);
  const traceRing = (height) => {
    const [one, other] = traceContour(bowl, height, reach, 48);
    return [...one, ...other.toReversed()].map(place);
  };
  const levels = getRank(bowl) > 0 ? chooseLevels(planeFrame) : [];
  const rings = levels.map(traceRing);
  const eigenAxes = getRank(bowl) > 0 ? range(2).map((k) => makeEigenAxis(k, place)) : [];
  const { trail, markers, labels, obstacles } = makeMarkers(run, place, chart.markerBox, view.em);

  // Scaled by the frame's units, the gradient crosses the contour at a right angle on the screen.
  const gradient = computeGradient(bowl, run.theta).map((slope, i) => slope * planeFrame.unit[i]);
  const arrow = makeGradientArrow(chart, place(run.theta), [gradient[0], -gradient[1]], view.em);
  const ownRing = arrow.shapes.length ? [traceRing(computeExcess(bowl, run.theta))] : [];

  chart.draw({
    shapes: [
      ...rings.toReversed().map((ring) => makePolygon("ring", ring)),
      makePolygons("own-ring", ownRing),
      ...makeRidgeShapes(place),
      ...eigenAxes.map((axis) => axis.shape),
      ...trail,
    ],
    markers: [...arrow.shapes, ...markers],
    labels: [
      ...labels,
      ...arrow.labels,
      ...eigenAxes.map((axis) => axis.label),
      ...levels.map((height, k) => labelLevel(height, rings[k], place)),
    ],
    obstacles: [...obstacles, ...arrow.obstacles],
  });
  return { place, findTheta: chart.fromPixel };
}

/** Make the line along an eigenvector through θ*, with its eigenvalue as a label. */
function makeEigenAxis(k, place) {
  const { bowl, planeFrame } = state;
  const direction = bowl.vectors[k];
  const unit = measureUnitAlong(planeFrame, direction) * (direction[0] < 0 ? -1 : 1); // rightwards
  const placeAt = (units) => place(plus(bowl.best, times(units * unit, direction)));
  const distances = [0.8, 0.65, 0.95, 0.5, 1.1, 1.3, 0.35, 1.5];
  return {
    shape: makeLine(bowl.values[k] > 0 ? "eigen" : "floor", [-OFF_SCREEN, OFF_SCREEN].map(placeAt)),
    label: {
      text: `λ${"₁₂"[k]} = ${formatNumber(bowl.values[k], 3)}`,
      font: "note",
      colour: "blue",
      spots: [...distances, ...distances.map((units) => -units)].map(placeAt),
    },
  };
}

/** Label a contour with its height above J*, if possible where it crosses the short eigen-axis. */
function labelLevel(height, ring, place) {
  const { best, values, vectors } = state.bowl;
  const distance = (Math.sqrt(height) / Math.sqrt(values[0])) * (vectors[0][0] < 0 ? -1 : 1);
  const crossings = [-distance, distance].map((along) =>
    place(plus(best, times(along, vectors[0]))),
  );
  return { text: `+${formatNumber(height)}`, font: "level", spots: [...crossings, ...ring] };
}

/** Make the ridge's path from θ* to 0, and the circle of all θ as short as the solution. */
function makeRidgeShapes(place) {
  const { bowl, planeFrame, ridge } = state;
  const rank = getRank(bowl);
  const shapes = [];
  if (rank > 0 && ridge > 0) {
    const [low, high] = [bowl.values[rank - 1] / 1e3, bowl.values[0] * 1e3].map(Math.log);
    const path = spaceEvenly(low, high, 120).map((power) => solveWithRidge(bowl, Math.exp(power)));
    shapes.push(makeLine("shrink", path.map(place)));
  }
  const radius = norm(minus(place(solveWithRidge(bowl, ridge)), place([0, 0])));
  if ((ridge > 0 || rank === 1) && planeFrame.isToScale && radius < FAR) {
    shapes.push(makeDisc("norm", place([0, 0]), radius));
  }
  return shapes;
}

/** Make the arrow of ∇J at a pixel. `slope` is the rise in J over a frame unit, right and down. */
function makeGradientArrow({ box }, tail, slope, em) {
  if (norm(slope) === 0 || !isInside(box, tail)) return { shapes: [], labels: [], obstacles: [] };
  const direction = normalize(slope);
  // The arrow grows with the slope at first, but levels off, and ends at the edge of the axes.
  const steepness = Math.tanh(norm(slope) / state.planeFrame.rise / 3);
  const wanted = em * (SHORTEST_ARROW + (LONGEST_ARROW - SHORTEST_ARROW) * steepness);
  const edges = [direction[0] < 0 ? box.left : box.right, direction[1] < 0 ? box.top : box.bottom];
  const room = edges.map((edge, i) => (direction[i] ? (edge - tail[i]) / direction[i] : Infinity));
  const placeAt = (share) => plus(tail, times(share * Math.min(wanted, ...room), direction));
  const directions = sortDirections(direction);
  return {
    shapes: [makeArrow("gradient", tail, placeAt(1), 0.8 * em)],
    labels: [
      { text: "∇J", font: "name", colour: "red", beside: placeAt(1), gap: 0.4 * em, directions },
    ],
    obstacles: [0.3, 0.5, 0.7, 0.9].map((share) =>
      makeRectangle(placeAt(share), [0.6 * em, 0.6 * em]),
    ),
  };
}

function drawParabola(view, run) {
  const { bowl, planeFrame } = state;
  const { middle, unit, extent, rise } = planeFrame;
  const bottom = getBottom(bowl);
  const computeCost = (weight) => bottom + computeExcess(bowl, [0, weight]);
  // The axes reach a little past the frame, and up to the cost at its ends, to hold every marker.
  const weights = [-1.12, 1.12].map((side) => middle[1] + side * extent[1] * unit[1]);
  const height = Math.max(...weights.map(computeCost), bottom + rise) - bottom;
  const costs = [Math.max(bottom - 0.4 * height, -0.12 * height), bottom + height];
  const chart = makeChart(view, [weights, costs], [makeWeightTitle(1), () => getCostName(bowl)]);
  const place = ([, weight]) => chart.toPixel([weight, computeCost(weight)]);
  const curve = spaceEvenly(...weights, 81).map((weight) => place([0, weight]));
  const { trail, markers, labels, obstacles } = makeMarkers(run, place, chart.markerBox, view.em);
  const slope = computeGradient(bowl, run.theta)[1] * unit[1];
  const arrow = makeGradientArrow(chart, place(run.theta), [slope, 0], view.em);
  chart.draw({
    shapes: [makeLine("parabola", curve), ...trail],
    markers: [...arrow.shapes, ...markers],
    labels: [...labels, ...arrow.labels],
    obstacles: [...obstacles, ...arrow.obstacles],
  });
  const reach = extent[1] * unit[1];
  const findTheta = (at) => [
    0,
    clamp(chart.fromPixel(at)[0], middle[1] - reach, middle[1] + reach),
  ];
  return { place, findTheta };
}
