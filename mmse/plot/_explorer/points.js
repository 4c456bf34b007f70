// Points and their moments. A point is [x₁, y], and its other feature x₀ is one constant for all,
// so that ŷ = θ₀x₀ + θ₁x₁ is a line. Every bowl is the bowl of some such points.

const USUAL_POINTS = 12; // few enough to pick with a finger
const FEWEST_FOR_NOISE = 3; // a line passes through any two points, which so have no noise

const estimate = (theta, x0, x1) => dot(theta, [x0, x1]);
const computeError = (theta, x0, [x1, y]) => sum([y, -theta[0] * x0, -theta[1] * x1]);

function makeBowlFromPoints(points, x0) {
  const expect = (term) => mean(points.map(([x1, y]) => term(x1, y)));
  const [meanX, meanY] = [expect((x1) => x1), expect((_, y) => y)];
  const phi = [
    [x0 * x0, x0 * meanX],
    [x0 * meanX, expect((x1) => x1 * x1)],
  ];
  const p = [x0 * meanY, expect((x1, y) => x1 * y)];
  let bowl = solve(phi, p, NaN);
  const variance = expect((x1) => add(x1, -meanX) ** 2);
  if (x0 > 0 && variance > 0) {
    // Sums about the means keep their digits where x₁ is far from 0, as years are.
    const slope = expect((x1, y) => add(x1, -meanX) * add(y, -meanY)) / variance;
    const best = [add(meanY, -slope * meanX) / x0, slope];
    bowl = { ...bowl, ...decompose(phi, variance / phi[1][1]), best };
  }
  const minimum = mean(points.map((point) => computeError(bowl.best, x0, point) ** 2));
  return withMinimum(bowl, minimum);
}

/** Return the part of `values` that is orthogonal to the `basis`, at a power of 1, or else null. */
function orthonormalize(values, basis) {
  const shares = basis.map((other) => mean(values.map((value, i) => value * other[i])));
  const rest = values.map((value, i) =>
    sum([value, ...basis.map((other, k) => -shares[k] * other[i])]),
  );
  const size = rootMeanSquare(rest);
  if (dropRounding(size, rootMeanSquare(values)) === 0) return null;
  return rest.map((value) => value / size);
}

/**
 * Return how points lie apart from their moments: the `spread` of x₁ and the `scatter` about the
 * line. Both have mean 0 and power 1, and they are orthogonal. What the points lack is made up.
 */
function findPattern(points = []) {
  if (points.length < FEWEST_FOR_NOISE) points = range(USUAL_POINTS).map(() => [0, 0]);
  const ones = points.map(() => 1);
  const basis = [ones];
  const extendBasis = (values) => {
    const column = orthonormalize(values, basis);
    if (column) basis.push(column);
    return column;
  };
  let spread = extendBasis(points.map(([x1]) => x1));
  let scatter = extendBasis(points.map(([, y]) => y));
  spread ??= extendBasis(points.map((_, i) => i + scramble(i) / 2));
  scatter ??= extendBasis(points.map((_, i) => Math.sin(2.4 * i)));
  return { spread, scatter };
}

/** Make points in this pattern whose moments are exactly the bowl's. */
function makePoints(bowl, { spread, scatter }) {
  const [x0, size] = getSizes(bowl.phi);
  const rho = clamp(getCorrelation(bowl.phi), -1, 1);
  // √(1 − ρ²) = √(λ₁λ₂ / Φ₀₀Φ₁₁), which keeps its digits as ρ nears 1.
  const [root0, root1] = bowl.values.map(Math.sqrt);
  const width = x0 > 0 && size > 0 ? (root0 / x0) * (root1 / size) : 1;
  const xs = spread.map((z) => size * (rho + width * z));
  return scatterAboutLine(bowl, xs, scatter);
}

/** Make points at these x₁, whose errors about the best line have the mean square J*. */
function scatterAboutLine(bowl, xs, scatter) {
  const [x0] = getSizes(bowl.phi);
  const deviation = Math.sqrt(bowl.minimum || 0);
  return xs.map((x1, i) => [x1, estimate(bowl.best, x0, x1) + deviation * scatter[i]]);
}
