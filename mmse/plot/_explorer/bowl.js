// The closed forms for two weights. A bowl is the cost J(θ) = minimum + Σ λ (vᵀ(θ − best))².
//
// It holds Φ's eigenvalues λ as `values`, largest first, and its eigenvectors v as `vectors`. It
// also holds the moments `phi`, `p` and `sigma2`. Where σ² is not known, it and `minimum` are NaN.

const getRank = (bowl) => bowl.values.filter((value) => value > 0).length;

/** Return the features' root mean squares. */
const getSizes = (phi) => [Math.sqrt(phi[0][0]), Math.sqrt(phi[1][1])];

function getCorrelation(phi) {
  const [size0, size1] = getSizes(phi);
  return phi[0][1] === 0 ? 0 : phi[0][1] / size0 / size1;
}

/** Return vᵀ(θ − θ*) for each eigenvector v. */
function measureMiss({ vectors, best }, theta) {
  return vectors.map((v) =>
    sum([v[0] * theta[0], v[1] * theta[1], -v[0] * best[0], -v[1] * best[1]]),
  );
}

/** Return Σ a v, for an amount a along each eigenvector v. */
function combineVectors({ vectors }, amounts) {
  return plus(times(amounts[0], vectors[0]), times(amounts[1], vectors[1]));
}

/** Return J(θ) − J*. */
function computeExcess(bowl, theta) {
  const miss = measureMiss(bowl, theta);
  return norm(miss.map((along, k) => Math.sqrt(bowl.values[k]) * along)) ** 2;
}

/** Return ∇J = 2(Φθ − p). It is exactly 0 wherever J is J*. */
function computeGradient(bowl, theta) {
  if (computeExcess(bowl, theta) === 0) return [0, 0];
  return bowl.phi.map((row, i) => 2 * sum([row[0] * theta[0], row[1] * theta[1], -bowl.p[i]]));
}

/** Return (Φ + ridge I)⁻¹ p, which keeps λ / (λ + ridge) of θ* along each eigenvector. */
function solveWithRidge(bowl, ridge) {
  if (ridge === 0) return bowl.best;
  const kept = bowl.values.map(
    (value, k) => (value / (value + ridge)) * dot(bowl.vectors[k], bowl.best),
  );
  return combineVectors(bowl, kept);
}

/** Return θ with 0 for a weight whose part in ŷ is only rounding beside that of `reference`. */
function dropRoundedWeights(theta, phi, reference = theta) {
  const sizes = getSizes(phi);
  const whole = norm(reference.map((weight, i) => weight * sizes[i]));
  const isRounding = (weight, i) => sizes[i] > 0 && dropRounding(weight * sizes[i], whole) === 0;
  return theta.map((weight, i) => (isRounding(weight, i) ? 0 : weight));
}

/** Make a bowl from its eigenvalues, eigenvectors, θ* and J*. */
function makeBowlFromEigen({ values, vectors, best, minimum }) {
  // Φ = Σ λ v vᵀ
  const entry = (i, j) => sum(values.map((value, k) => value * vectors[k][i] * vectors[k][j]));
  const cross = dropRounding(entry(0, 1), Math.sqrt(entry(0, 0)) * Math.sqrt(entry(1, 1)));
  const phi = [
    [entry(0, 0), cross],
    [cross, entry(1, 1)],
  ];
  const bowl = { values, vectors, phi, best: dropRoundedWeights(best, phi) };
  // p = Φθ* = Σ λ v vᵀθ*
  const p = combineVectors(
    bowl,
    values.map((value, k) => value * dot(vectors[k], bowl.best)),
  );
  return withMinimum({ ...bowl, p }, minimum);
}

/** Return pᵀθ*, the part of σ² that the features explain. */
const computeExplained = (bowl) => computeExcess(bowl, [0, 0]);

/** Return the same bowl raised or lowered, with σ² = J* + pᵀθ*. */
function withMinimum(bowl, minimum) {
  return { ...bowl, minimum, sigma2: minimum + computeExplained(bowl) };
}

/**
 * Return Φ's eigenvalues and eigenvectors, without cancellation however unlike the units.
 * `independence` is 1 − ρ², which the caller may know more exactly than Φ tells it.
 */
function decompose(phi, independence) {
  const [[a, b], [, c]] = phi;
  const lead = Math.abs(a - c) / 2 + Math.hypot((a - c) / 2, b);
  const largest = Math.min(a, c) + lead;
  // λ₂ = det Φ / λ₁
  const smallest = independence && (Math.max(a, c) / largest) * Math.min(a, c) * independence;
  const v = lead === 0 ? [1, 0] : normalize(a >= c ? [lead, b] : [b, lead]);
  return { values: [largest, smallest], vectors: [v, turnRight(v)] };
}

/** Solve Φθ = p, and return the bowl. A singular Φ gives the θ of minimum norm. */
function solve(phi, p, sigma2) {
  const sizes = getSizes(phi);
  const rho = getCorrelation(phi);
  const independence = sizes.includes(0) ? 0 : add(1, -rho) * add(1, rho);
  const { values, vectors } = decompose(phi, independence);
  let best = [0, 0];
  if (independence > 0) {
    // This is Cramer's rule, for features scaled to a power of 1.
    const scaled = p.map((value, i) => value / sizes[i]);
    best = range(2).map((i) => add(scaled[i], -rho * scaled[1 - i]) / independence / sizes[i]);
  } else if (values[0] > 0) {
    best = times(dot(vectors[0], p) / values[0], vectors[0]);
  }
  // J* = σ² − pᵀθ*
  const minimum = sum([sigma2, -p[0] * best[0], -p[1] * best[1]]);
  return { values, vectors, phi, best, p, minimum, sigma2 };
}

/** Make the bowl of y = weightsᵀx + noise, for features of these sizes and this correlation. */
function makeBowlFromModel([size0, size1], rho, weights, noise) {
  const phi = [
    [size0 * size0, rho * size0 * size1],
    [rho * size0 * size1, size1 * size1],
  ];
  const p = phi.map((row) => dot(row, weights));
  return withMinimum(solve(phi, p, NaN), noise);
}

/** Solve typed moments, and refuse those that no random variables have. */
function solveTyped(phi, p, sigma2) {
  if (phi[0][0] < 0 || phi[1][1] < 0) {
    throw new InputError("Φ's diagonal holds E[x²], which cannot be negative.");
  }
  if (add(Math.abs(getCorrelation(phi)), -1) > 0) {
    throw new InputError("Φ has a negative eigenvalue. Keep Φ₀₁² no larger than Φ₀₀ Φ₁₁.");
  }
  const bowl = solve(phi, p, sigma2);
  const isSolved = phi.every((row, i) => add(dot(row, bowl.best), -p[i]) === 0);
  if (getRank(bowl) < 2 && !isSolved) {
    throw new InputError("Φ is singular and p is no multiple of its columns, so J has no minimum.");
  }
  if (bowl.minimum < 0) {
    const least = formatNumber(findLeastSigma2(bowl), 6);
    throw new InputError(`J* would be negative. Make σ² at least pᵀθ* ≈ ${least}, or blank.`);
  }
  return bowl;
}

/** Return pᵀθ* to six digits, rounded up if need be, so that it passes as σ². */
function findLeastSigma2({ phi, p, best }) {
  const nearest = Number(dot(p, best).toPrecision(6));
  const lastDigit = 10 ** (Math.floor(Math.log10(nearest)) - 5);
  return solve(phi, p, nearest).minimum < 0 ? nearest + lastDigit : nearest;
}

/** Return the two halves of the contour J = J* + height, cut at `reach` along the long axis. */
function traceContour(bowl, height, reach, segments) {
  const roots = bowl.values.map(Math.sqrt);
  const length = roots[1] > 0 ? Math.min(Math.sqrt(height) / roots[1], reach) : reach;
  const tracePoint = (angle, side) => {
    const along = length * Math.cos(angle);
    const across = Math.sqrt(Math.max(height - (roots[1] * along) ** 2, 0)) / roots[0];
    return plus(bowl.best, combineVectors(bowl, [side * across, along]));
  };
  const angles = spaceEvenly(0, Math.PI, segments + 1);
  return [1, -1].map((side) => angles.map((angle) => tracePoint(angle, side)));
}
