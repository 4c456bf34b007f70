// Sums and vectors of two entries, under the page's one rule for what counts as zero.

// A result is zero if it is below this share of the terms that it came from. That is some fifty
// roundings, which is more than any formula here can gather.
const ROUNDING = 1e-14;

/** Return the value, or 0 if rounding in terms of this size could account for it. */
const dropRounding = (value, size) => (Math.abs(value) < ROUNDING * size ? 0 : value);

/** Add two numbers. If they cancel but for rounding, the result is exactly 0. */
const add = (a, b) => dropRounding(a + b, Math.abs(a) + Math.abs(b));

/** Add any number of terms, under the same rule. */
function sum(terms) {
  let total = 0;
  let size = 0;
  for (const term of terms) {
    total += term;
    size += Math.abs(term);
  }
  return dropRounding(total, size);
}

const mean = (values) => sum(values) / values.length;
const rootMeanSquare = (values) => Math.hypot(...values) / Math.sqrt(values.length);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const range = (count) => Array.from({ length: count }, (_, i) => i);

/** Return `count` evenly spaced values, from `low` to `high`. */
const spaceEvenly = (low, high, count) =>
  range(count).map((i) => low + ((high - low) * i) / (count - 1));

/** Return the greatest of 1, 2 and 5 times a power of ten that is at most `value`. */
function roundDown(value) {
  // Ten digits are kept, so that a 1 that was rounded to 0.99… does not become 0.5.
  const [lead, exponent] = value.toExponential(10).split("e");
  return Number(`${[5, 2, 1].find((round) => round <= lead)}e${exponent}`);
}

const plus = (a, b) => [add(a[0], b[0]), add(a[1], b[1])];
const minus = (a, b) => [add(a[0], -b[0]), add(a[1], -b[1])];
const times = (factor, a) => [factor * a[0], factor * a[1]];
const dot = (a, b) => add(a[0] * b[0], a[1] * b[1]);
const norm = (a) => Math.hypot(a[0], a[1]);
const normalize = (a) => a.map((entry) => entry / (norm(a) || 1));
const turnRight = (a) => [a[1], -a[0]];

/** Return a number in [0, 1) that looks random, and is the same on every visit. */
const scramble = (n) => Math.abs(Math.sin(12.9898 * (n + 1)) * 43758.5453) % 1;
