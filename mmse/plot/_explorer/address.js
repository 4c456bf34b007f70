// The state as the end of the page's address: "#", its JSON in base 64, ".", and a checksum.

/**
 * Return the FNV-1a hash of a link's text. It covers the user's own fit too, if the page has one,
 * so that a link does not open one fit's numbers under another's names.
 */
function computeChecksum(text) {
  let hash = 0x811c9dc5;
  for (const letter of text + (OPENING.lesson ? "" : OPENING_TEXT)) {
    hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193);
  }
  return (hash >>> 0).toString(36);
}

function encodeState() {
  const json = JSON.stringify({ ...state, pattern: undefined }); // the points give the pattern
  const bytes = Array.from(new TextEncoder().encode(json), (byte) => String.fromCharCode(byte));
  const text = btoa(bytes.join("")).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return `#${text}.${computeChecksum(text)}`;
}

/** Return the state that a link holds, or null if it is not a whole link to this page. */
function decodeState(hash) {
  const [, text, checksum] = hash.match(/^#([\w-]+)\.(\w+)$/) ?? [];
  if (!text || checksum !== computeChecksum(text)) return null;
  try {
    const letters = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(letters, (letter) => letter.charCodeAt(0));
    // JSON writes the NaN of an unknown σ² as null.
    const linked = JSON.parse(new TextDecoder().decode(bytes), (_, value) => value ?? NaN);
    return isUsable(linked) ? { ...linked, pattern: findPattern(linked.points) } : null;
  } catch {
    return null;
  }
}

/** Tell whether a linked state has the fields of this page's, as another version's may not. */
function isUsable(linked) {
  const { points, pattern, ...fields } = state;
  return (
    hasFieldsOf(linked, fields) &&
    findPreset(linked.preset) !== undefined &&
    ["", ...Object.keys(STEP_COUNTS)].includes(linked.method) &&
    linked.chosen in linked.points &&
    linked.points.length <= MOST_POINTS &&
    linked.points.every((point) => hasFieldsOf(point, points[0]))
  );
}

function hasFieldsOf(value, example) {
  if (typeof value !== typeof example) return false;
  if (typeof example !== "object") return true;
  return Object.keys(example).every((key) => hasFieldsOf(value[key], example[key]));
}

function writeAddress() {
  // In a notebook the page has no address of its own.
  if (location.protocol !== "about:") history.replaceState(null, "", encodeState());
}
