// How a change is made and drawn. Every control goes through `act`, or `preview` during a drag.

const PLAY_TIME = 4000; // milliseconds for a whole run
const NO_NOTICE = { text: "", isBad: false };

const views = {}; // by id, as measured when their sizes last changed
const drawn = {}; // the maps between pixels and values, as last drawn
let notice = NO_NOTICE; // a message that lasts until the next change
let redrawRequest = 0;
let playRequest = 0;
let stepsShown = 0;

/** Return the run, with the step that it has `reached` and the current θ. */
function getRun() {
  const run = computeRun(state);
  const reached = Math.min(stepsShown, run.path.length - 1);
  return { ...run, reached, theta: run.path[reached] ?? state.start };
}

/** Accept or refuse what has been typed. This comes before every other change. */
function finishTyping() {
  if (!hasNewDraft()) return;
  const { start } = state;
  notice = NO_NOTICE;
  judgeDrafts(getRun().theta);
  if (state.start !== start) showSteps(0);
  finishChange();
}

/** Make a part of a change, such as one move of a drag. */
function preview(change) {
  finishTyping();
  const before = state;
  notice = NO_NOTICE;
  try {
    change();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    notice = { text: error.message, isBad: true };
  }
  discardOutdatedDrafts(before);
  requestRedraw();
}

/** End a change, which becomes one step to undo, and the page's address. */
function finishChange() {
  keepMarkersInView();
  recordState();
  writeAddress();
  requestRedraw();
}

function act(change) {
  preview(change);
  finishChange();
}

/** Stop playing, with θ this many steps along the run. */
function showSteps(count) {
  cancelAnimationFrame(playRequest);
  stepsShown = count;
}

/** Move θ, and with it the start of the run. */
function moveTheta(theta) {
  showSteps(0);
  setStart(theta);
}

/** Walk θ along the run from its start. */
function play() {
  showSteps(0);
  if (!state.method) return;
  const began = performance.now();
  const steps = STEP_COUNTS[state.method];
  const isMotionOff = matchMedia("(prefers-reduced-motion: reduce)").matches;
  function advance() {
    const share = isMotionOff ? 1 : Math.min((performance.now() - began) / PLAY_TIME, 1);
    stepsShown = Math.floor(steps * share ** 2); // slowly at first, where most happens
    requestRedraw();
    if (share < 1) playRequest = requestAnimationFrame(advance);
  }
  advance();
}

function requestRedraw() {
  redrawRequest ||= requestAnimationFrame(redraw);
}

/** Measure the views, which would be too slow in every frame, and draw them. */
function measureAndRedraw() {
  for (const svg of document.querySelectorAll(".view > svg")) views[svg.id] = measureView(svg);
  redraw();
}

function redraw() {
  cancelAnimationFrame(redrawRequest);
  redrawRequest = 0;
  const run = getRun();
  const { isSingle } = getPreset();
  const problem = getTypingProblem();
  const { classList } = document.body;
  classList.toggle("single", isSingle);
  classList.toggle("ridged", state.ridge > 0);
  classList.toggle("running", Boolean(state.method));
  classList.toggle(
    "refused",
    MOMENT_NAMES.some((name) => drafts.get(name)?.problem),
  );
  showText("problem", problem || notice.text);
  findElement("message").classList.toggle("calm", !problem && !notice.isBad);
  showSentences();
  showButtons();
  showReadouts(run);

  const { data, plane, surface, learning } = views;
  const hasRoom = ({ width, height, em }) => width > 10 * em && height > 4.5 * em; // if not hidden
  if (hasRoom(data)) drawn.data = drawData(data, run);
  if (hasRoom(plane)) drawn.plane = isSingle ? drawParabola(plane, run) : drawContours(plane, run);
  if (hasRoom(surface)) drawSurface(surface, run);
  if (state.method && hasRoom(learning)) drawLearning(learning, run);
}
