// The one owner of the boxes. Text that is typed is a draft until it is accepted, and no redraw
// touches a draft. A draft that is refused stays in its box together with the reason.

const MOMENT_NAMES = ["phi00", "phi01", "phi11", "p0", "p1", "sigma2"];
const BOXES = [...document.querySelectorAll("input[data-value]")];

const drafts = new Map(); // from a box's name to {text, isNew, problem}

function getMoments() {
  const { phi, p, sigma2 } = state.bowl;
  return { phi00: phi[0][0], phi01: phi[0][1], phi11: phi[1][1], p0: p[0], p1: p[1], sigma2 };
}

/** Keep what is being typed in a box. Φ₀₁ has two boxes, and the other follows at once. */
function noteTyping(box) {
  const name = box.dataset.value;
  drafts.set(name, { problem: "", ...drafts.get(name), text: box.value, isNew: true });
  for (const twin of BOXES.filter((other) => other.dataset.value === name)) fill(twin, box.value);
}

const hasNewDraft = () => [...drafts.values()].some((draft) => draft.isNew);

/** Return why a draft was refused, or "" if none was. */
const getTypingProblem = () =>
  [...drafts.values()].findLast((draft) => draft.problem)?.problem ?? "";

/** Accept or refuse each new draft. The moments are judged together, as they limit each other. */
function judgeDrafts(theta) {
  for (const [name, { isNew }] of [...drafts]) {
    if (!isNew) continue;
    const names = MOMENT_NAMES.includes(name) ? MOMENT_NAMES.filter((n) => drafts.has(n)) : [name];
    try {
      acceptDrafts(names, theta);
      discardDrafts(names);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const each of names)
        Object.assign(drafts.get(each), { isNew: false, problem: error.message });
    }
  }
}

function acceptDrafts(names, theta) {
  const [name] = names;
  if (MOMENT_NAMES.includes(name)) {
    const typed = Object.fromEntries(names.map((each) => [each, parseDraft(each)]));
    const { phi00, phi01, phi11, p0, p1, sigma2 } = { ...getMoments(), ...typed };
    const phi = [
      [phi00, phi01],
      [phi01, phi11],
    ];
    setMoments(phi, [p0, p1], sigma2);
  } else if (name.startsWith("theta")) {
    setStart(theta.with(Number(name.at(-1)), parseDraft(name)));
  } else {
    setSlider(name, parseDraft(name));
  }
}

function parseDraft(name) {
  const text = drafts.get(name).text.trim();
  return name === "sigma2" && text === "" ? NaN : parseTyped(text);
}

function discardDrafts(names = [...drafts.keys()]) {
  for (const name of names) drafts.delete(name);
}

/** Discard the drafts whose values have been set in another way since the state `before`. */
function discardOutdatedDrafts(before) {
  if (state.bowl !== before.bowl) discardDrafts([...MOMENT_NAMES, "correlation", "noise"]);
  if (state.start !== before.start) discardDrafts(["theta0", "theta1"]);
  discardDrafts(["ridge", "step"].filter((name) => state[name] !== before[name]));
}

/** Show a value's text in its box, unless the box holds a draft. Return what the box shows. */
function showInBox(box, text) {
  const draft = drafts.get(box.dataset.value);
  setAttributes(box, { "aria-invalid": Boolean(draft?.problem) });
  fill(box, draft ? draft.text : text);
  return box.value;
}

function fill(box, text) {
  if (box.value === text) return;
  box.value = text;
  // New text loses the selection, and the next key would then add to it instead of replacing it.
  if (box === document.activeElement) box.select();
}
