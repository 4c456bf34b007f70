// Numbers and names as text, in both directions.

const LARGEST = 1e60; // a number beyond this, or below its reciprocal, could make J overflow

/** An error in what the user gave. Its message says what to give instead. */
class InputError extends Error {}

/** Format a number to some significant digits, with a true minus sign. NaN is not known. */
function formatNumber(value, digits = 4) {
  if (Number.isNaN(value)) return "?";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  const isPlain = size === 0 || (size >= 1e-3 && size < 10 ** Math.max(digits, 5));
  const text = isPlain ? String(rounded) : rounded.toExponential();
  return text.replace("e+", "e").replaceAll("-", "−");
}

const formatVector = (vector) => `(${vector.map((entry) => formatNumber(entry)).join(", ")})`;

/** Read a number with a decimal point, such as −1.5 or 2e3. Return NaN for any other text. */
function parseDecimal(text) {
  const plain = text.trim().replaceAll("−", "-");
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(plain) ? Number(plain) : NaN;
}

const isInRange = (value) =>
  value === 0 || (Math.abs(value) <= LARGEST && Math.abs(value) >= 1 / LARGEST);
const RANGE_ADVICE = `Give 0, or a size from ${formatNumber(1 / LARGEST)} to ${formatNumber(LARGEST)}.`;

/** Read what was typed in a box, which may be a fraction. */
function parseTyped(text) {
  const [numerator, denominator = 1, ...extra] = text.split("/").map(parseDecimal);
  const value = numerator / denominator;
  if (Number.isNaN(value) || denominator === 0 || extra.length) {
    throw new InputError(`${quote(text)} is not a number. Write one like −1.5, 1/3 or 2e3.`);
  }
  if (!isInRange(value)) throw new InputError(`${quote(text)} is out of range. ${RANGE_ADVICE}`);
  return value;
}

const quote = (text) => `“${shorten(text, 20)}”`;

/** Cut a name to `most` characters, but keep the part that tells it from the `other` name. */
function shorten(name, most, other = "") {
  const letters = [...name];
  if (letters.length <= most) return name;
  const otherLetters = [...other];
  const firstDifference = [...letters, ""].findIndex((letter, i) => letter !== otherLetters[i]);
  const cutEnd = (part, room) => (part.length > room ? [...part.slice(0, room - 1), "…"] : part);
  if (firstDifference < most - 4) return cutEnd(letters, most).join("");
  const head = letters.slice(0, Math.floor(most / 3));
  const room = most - head.length - 1;
  const tail = letters.slice(Math.min(firstDifference, letters.length - room));
  return [...head, "…", ...cutEnd(tail, room)].join("");
}

/** Shorten a weight's label. The name within θ[…] is cut, so that the brackets stay. */
function shortenLabel(labels, which, most) {
  const [own, other] = [which, 1 - which].map((i) => splitLabel(labels[i]));
  if (own.name === undefined) return labels[which];
  return `${own.part}θ[${shorten(own.name, most, other.name)}]`;
}

/** Split a label such as "Re θ[area]" or "θ₂" into its part, and its name or its index. */
function splitLabel(label) {
  const [, part = "", name, index] = label.match(/^(Re |Im )?θ(?:\[(.*)\]|(.*))$/s);
  return { part, name, index };
}
