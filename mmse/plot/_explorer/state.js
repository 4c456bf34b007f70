// All that is on show, and each way to change it. Nothing here touches the page.
//
// The state is plain data and is replaced whole at each change, so undo and links need only keep it.

let state = {};

function update(changes) {
  state = { ...state, ...changes };
}

const getPreset = () => findPreset(state.preset);
const getX0 = () => getSizes(state.bowl.phi)[0];

/** Return the θ of the user's own fit, for as long as the bowl is that fit's. */
const getFitTheta = () => (state.isPresetBowl ? getPreset().fitTheta : null);

function loadPreset(preset, points = makePoints(preset.bowl, findPattern())) {
  state = {
    preset: preset.name,
    isPresetBowl: true,
    bowl: preset.bowl,
    points,
    origin: preset.origin,
    names: preset.names ?? [preset.isSingle ? "x" : "x₁", "y"],
    chosen: 0, // the point that the keys move
    // The correlation and noise sliders keep these two, so that sliding back restores the points.
    weights: preset.weights ?? preset.bowl.best,
    pattern: findPattern(points),
    start: preset.start, // θ, which is also where a run starts
    method: preset.method,
    ridge: preset.ridge,
    step: preset.step,
    hasSquares: state.hasSquares ?? false,
    camera: state.camera ?? { turn: -0.35, tilt: 0.42 },
  };
  fitViews();
}

/** Load pasted points, with θ at the level line through their mean, and a step that suits them. */
function loadPoints(points, names) {
  const bowl = makeBowlFromPoints(points, 1);
  const start = [mean(points.map(([, y]) => y)), 0];
  const step = roundDown(0.25 / bowl.values[0]);
  loadPreset({ ...findPreset(PASTED.name), bowl, names, start, step }, points);
}

/** Return every θ that the plane's frame must hold. A run that diverges cannot be held. */
function listMarkers() {
  const { bowl, start, ridge, method, step } = state;
  const run = computeRun(state);
  const converges = method && !run.hasBlownUp && step <= computeStepBound(state, method);
  const markers = [bowl.best, start, solveWithRidge(bowl, ridge), getFitTheta()];
  return [...markers.filter(Boolean), ...(converges ? run.path : [])];
}

function fitDataView() {
  const { origin, points, start } = state;
  const dataFrame =
    origin === "pasted" ? chooseCloseDataFrame(points) : chooseDataFrame(points, getX0(), start);
  update({ dataFrame });
}

function fitPlaneView() {
  const chooseFrame = state.origin === "pasted" ? chooseCloseFrame : chooseNaturalFrame;
  update({ planeFrame: widenFrame(chooseFrame(state.bowl), listMarkers()) });
}

/** Choose the frames and the sliders' units afresh. No value changes. */
function fitViews() {
  const { bowl, ridge } = state;
  fitDataView();
  fitPlaneView();
  // Each unit is 1 for features of power 1.
  const power = Math.max(bowl.phi[0][0], bowl.phi[1][1]) || 1;
  const rise = Math.min(chooseRise(bowl), state.planeFrame.rise);
  const sliderUnits = {
    correlation: 1,
    noise: roundDown(Math.max(rise / 5, (bowl.minimum || 0) / 1.5)),
    ridge: roundDown(Math.max(power, ridge)),
    step: 1 / roundDown(power),
  };
  update({ sliderUnits });
}

/** Bring back into view whatever a change has pushed out. */
function keepMarkersInView() {
  if (!listMarkers().every((theta) => isInFrame(state.planeFrame, theta))) fitPlaneView();
  if (!state.points.every((point) => isInRanges(state.dataFrame, point))) fitDataView();
}

function setStart(theta) {
  update({ start: getPreset().isSingle ? [0, theta[1]] : theta });
}

function setBowl(bowl, points) {
  update({ bowl, points, isPresetBowl: false, chosen: Math.min(state.chosen, points.length - 1) });
}

function setPoints(points) {
  const bowl = makeBowlFromPoints(points, getX0());
  setBowl(bowl, points);
  update({ weights: bowl.best, pattern: findPattern(points) });
}

function moveChosenPoint(point) {
  setPoints(state.points.with(state.chosen, point));
}

function addPoint(point) {
  if (state.points.length >= MOST_POINTS) {
    throw new InputError(`The page takes up to ${MOST_POINTS} points. Remove one first.`);
  }
  setPoints([...state.points, point]);
  update({ chosen: state.points.length - 1 });
}

function removeChosenPoint() {
  if (state.points.length > 1) setPoints(state.points.toSpliced(state.chosen, 1));
}

/** Replace the points by stand-ins that have these moments. */
function setMoments(phi, p, sigma2) {
  const bowl = solveTyped(phi, p, sigma2);
  setBowl(bowl, makePoints(bowl, state.pattern));
  update({ weights: bowl.best, origin: "moments" });
  fitViews();
}

function getSliderValues() {
  const { bowl, ridge, step } = state;
  return { correlation: getCorrelation(bowl.phi), noise: bowl.minimum, ridge, step };
}

/** Say why a slider cannot move, or return "" if it can. */
function findSliderObstacle(name) {
  if (name === "ridge" || name === "step") return "";
  if (state.points.length < FEWEST_FOR_NOISE) return "Add a third point to change this.";
  const hasZeroFeature = getSizes(state.bowl.phi).includes(0);
  return name === "correlation" && hasZeroFeature ? "A feature that is 0 has no correlation." : "";
}

function setSlider(name, value) {
  if (name === "correlation") setCorrelation(value);
  else if (value < 0) throw new InputError(`The ${name} cannot be negative.`);
  else if (name === "noise") setNoise(value);
  else update({ [name]: value });
}

/** Change the correlation. The features' powers, the noise and the true line stay. */
function setCorrelation(rho) {
  if (Math.abs(rho) > 1) throw new InputError("A correlation lies from −1 to 1.");
  const { phi, minimum } = state.bowl;
  const bowl = makeBowlFromModel(getSizes(phi), rho, state.weights, minimum);
  setBowl(bowl, makePoints(bowl, state.pattern));
}

/** Change J*, by moving each point up or down. */
function setNoise(minimum) {
  const bowl = withMinimum(state.bowl, minimum);
  const xs = state.points.map(([x1]) => x1);
  setBowl(bowl, scatterAboutLine(bowl, xs, state.pattern.scatter));
}
