// Steepest descent and LMS: their paths, and the steps μ that they can bear.

const STEP_COUNTS = { descent: 30, lms: 200 };
const BLOWN_UP = 1e4; // a run is cut short once J − J* has grown by this factor

/** Return the index of the point that LMS meets at step n. */
const pickPoint = (points, n) => Math.floor(scramble(n) * points.length);

/** Return the path of θ from the start, which is empty without a run, and whether it blew up. */
function computeRun({ bowl, points, method, start, step }) {
  if (!method) return { path: [], hasBlownUp: false };
  const [x0] = getSizes(bowl.phi);
  const findDirection = (theta, n) => {
    // Descent takes E[e x] = −∇J / 2. LMS takes e x of a single point in its place.
    if (method === "descent") return times(-0.5, computeGradient(bowl, theta));
    const point = points[pickPoint(points, n)];
    return times(computeError(theta, x0, point), [x0, point[0]]);
  };
  const scales = [computeExplained(bowl), computeExcess(bowl, start), bowl.minimum || 0];
  const ceiling = BLOWN_UP * Math.max(...scales);
  const path = [start];
  for (const n of range(STEP_COUNTS[method])) {
    const next = plus(path[n], times(step, findDirection(path[n], n)));
    const excess = computeExcess(bowl, next);
    if (Number.isFinite(excess)) path.push(next);
    if (!(excess <= ceiling)) return { path, hasBlownUp: true };
  }
  return { path, hasBlownUp: false };
}

/** Return the step μ at which a method stops converging. */
function computeStepBound({ bowl, points }, method) {
  if (getRank(bowl) === 0) return Infinity;
  return method === "descent" ? 2 / bowl.values[0] : computeLmsBound(bowl, points);
}

/**
 * Return the μ beyond which the mean square of θ − θ* grows, when LMS draws from these points.
 *
 * A step maps S = E[(θ − θ*)(θ − θ*)ᵀ] to S − μ(ΦS + SΦ) + μ² E[xxᵀ S xxᵀ]. With z = Vᵀx along
 * the eigenvectors, that shrinks S while μ < 1 / λmax(E[ffᵀ]), where f holds zᵢzⱼ / √(λᵢ + λⱼ).
 */
function computeLmsBound(bowl, points) {
  const [x0] = getSizes(bowl.phi);
  const pairs = range(2).flatMap((i) => range(2).map((j) => [i, j]));
  const z = bowl.vectors.map((v) => points.map(([x1]) => dot(v, [x0, x1])));
  const f = pairs.map(([i, j]) => {
    const scale = Math.sqrt(bowl.values[i] + bowl.values[j]) || Infinity;
    return z[i].map((value, n) => (value * z[j][n]) / scale);
  });
  const matrix = f.map((one) => f.map((other) => mean(one.map((value, n) => value * other[n]))));
  // The power method starts from S = I. Sixty steps give the digits that are shown.
  let direction = [1, 0, 0, 1];
  let largest = 0;
  for (let n = 0; n < 60; n++) {
    const image = matrix.map((row) => sum(row.map((entry, j) => entry * direction[j])));
    largest = Math.hypot(...image);
    direction = image.map((entry) => entry / largest);
  }
  return 1 / largest;
}
