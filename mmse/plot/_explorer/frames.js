// What the views take in. A frame stays put while the bowl changes, so that the change is seen,
// until a marker would leave it.
//
// A frame of the θ plane has a `middle`, and a `unit` for each weight, both of which are equally
// long on the screen. It reaches `extent` units to either side. `rise` is a typical J − J* in it.

const INNER = 0.8; // a new frame has its markers within this share of it, to leave room for names
const DOT_MARGIN = 0.025; // a point's dot takes about this share of a range
const MOST_STRETCH = 3; // widening a frame further, only to hold θ = 0, would blur a thin valley
// The contours' shape is the lesson, so these two follow the figures' rule, in _viewport.py.
const ALIKE = 12.5; // features whose sizes are within this factor get axes of one scale
const LEAST_ELONGATION = 4; // on unequal axes, so that no ellipse is taken for a circle

/** Return a typical J − J*: that of the reference θ, unless it is all but as good as θ*. */
function chooseRise(bowl, reference = [0, 0]) {
  const excess = computeExcess(bowl, reference);
  return excess > 1e-4 * (bowl.minimum || 0) ? excess : bowl.minimum || 1;
}

/** Return a frame in the proportions of the natural one, wide enough to hold every marker. */
function widenFrame(natural, markers) {
  const spots = markers.map((theta) => toFrameUnits(natural, theta));
  const lows = range(2).map((i) => Math.min(-INNER, ...spots.map((spot) => spot[i])));
  const highs = range(2).map((i) => Math.max(INNER, ...spots.map((spot) => spot[i])));
  const zoom = Math.max(...minus(highs, lows)) / (2 * INNER);
  return {
    ...natural,
    middle: natural.middle.map((at, i) => at + (natural.unit[i] * (lows[i] + highs[i])) / 2),
    unit: times(zoom, natural.unit),
    rise: zoom ** 2 * natural.rise,
  };
}

/** Return the frame that suits the bowl alone. It holds θ*, and θ = 0 if that is not far. */
function chooseNaturalFrame(bowl) {
  const { phi, best } = bowl;
  const rise = chooseRise(bowl);
  const sizes = getSizes(phi);
  const reaches = sizes.map((size, i) => {
    if (size === 0) return Math.abs(best[i]);
    const move = Math.sqrt(rise) / size; // in this weight alone, which adds the rise to J
    return clamp(Math.abs(best[i]), move, MOST_STRETCH * move);
  });
  const widest = Math.max(...reaches) || 1;
  const isToScale = sizes.every((size) => size === 0 || ALIKE * size >= Math.max(...sizes));
  const unit = times(1.3, isToScale ? [widest, widest] : keepElongated(reaches, phi));
  const middle = best.map((at, i) => at - 0.3 * clamp(at, -unit[i], unit[i]));
  return { middle, unit, extent: [1, 1], rise, isToScale };
}

/** Return a frame about the contour of the level line ŷ = E[y], wherever θ = 0 is. x₀ must be 1. */
function chooseCloseFrame(bowl) {
  const sizes = getSizes(bowl.phi);
  const isNearlyRound = bowl.values[0] < LEAST_ELONGATION ** 2 * bowl.values[1];
  if (getRank(bowl) < 2) return chooseNaturalFrame(bowl);
  const rise = chooseRise(bowl, [bowl.p[0], 0]);
  // The contour reaches 1 / √(1 − ρ²) times as far as a move in one weight alone.
  const stretch = Math.min(1 / measureWidth(bowl.phi), MOST_STRETCH);
  const reaches = sizes.map((size) => (stretch * Math.sqrt(rise)) / size);
  const widest = Math.max(...reaches);
  const unit = times(1.6, isNearlyRound ? [widest, widest] : keepElongated(reaches, bowl.phi));
  return { middle: bowl.best, unit, extent: [1, 1], rise, isToScale: isNearlyRound };
}

/** Return √(1 − ρ²). */
const measureWidth = (phi) => Math.sqrt(Math.max(1 - getCorrelation(phi) ** 2, 0));

/** Widen the axis of the larger feature's weight, until the ellipses look plainly long. */
function keepElongated(reaches, phi) {
  const sizes = getSizes(phi);
  const [large, small] = sizes[0] > sizes[1] ? [0, 1] : [1, 0];
  // If size × reach differs by a factor f, the length over width t on the screen has
  // t + 1/t = (f + 1/f) / √(1 − ρ²).
  const wanted = (measureWidth(phi) * (LEAST_ELONGATION + 1 / LEAST_ELONGATION)) / 2;
  const factor = Math.exp(Math.acosh(Math.max(wanted, 1)));
  const widened = (factor * sizes[small] * reaches[small]) / sizes[large];
  return reaches.with(large, Math.max(reaches[large], widened));
}

/** Return θ in the frame's units, from its middle. */
const toFrameUnits = (frame, theta) =>
  minus(theta, frame.middle).map((at, i) => at / frame.unit[i]);

const isInFrame = (frame, theta) =>
  toFrameUnits(frame, theta).every((at, i) => Math.abs(at) <= frame.extent[i]);

/** Extend a frame to a θ that is already on the screen, as a view that is not square allows. */
function extendFrame(frame, theta) {
  const spot = toFrameUnits(frame, theta);
  return { ...frame, extent: frame.extent.map((at, i) => Math.max(at, Math.abs(spot[i]))) };
}

/** Return the distance in θ, along a direction of length 1, that is one of the frame's units. */
const measureUnitAlong = (frame, direction) =>
  1 / norm(direction.map((at, i) => at / frame.unit[i]));

/** Return the heights above J* of the contours to draw, which are evenly spaced in θ. */
const chooseLevels = (frame) => range(7).map((k) => (k + 1) ** 2 * roundDown(frame.rise / 6));

/** Return the ranges of x₁ and y that hold the points and the origin, with room to drag. */
function chooseDataFrame(points, x0, theta) {
  const xs = points.map(([x1]) => Math.abs(x1));
  // The second term leaves room for the points to move as the correlation changes.
  const reach = Math.max(1.2 * Math.max(...xs), 2.3 * rootMeanSquare(xs)) || 1;
  const ys = [0, ...points.map(([, y]) => y)];
  // θ's errors are shown too, unless they would flatten the points.
  const farthest = 2 * Math.max(...ys.map(Math.abs));
  const estimates = points.map(([x1]) => clamp(estimate(theta, x0, x1), -farthest, farthest));
  return [[-reach, reach], padRange([...ys, ...estimates])];
}

/** Return the ranges of x₁ and y that hold the points alone, wherever the origin is. */
const chooseCloseDataFrame = (points) =>
  range(2).map((i) => padRange(points.map((point) => point[i])));

function padRange(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = 0.2 * (add(high, -low) || Math.abs(high)) || 1;
  return [low - room, high + room];
}

/** Tell whether a point is inside the ranges, by enough for its whole dot to be seen. */
function isInRanges(ranges, point) {
  return ranges.every(([low, high], i) => {
    const margin = DOT_MARGIN * (high - low);
    return point[i] >= low + margin && point[i] <= high - margin;
  });
}
