// The live numbers, and the sentences that explain them.

const VALUE_NODES = [...document.querySelectorAll("[data-value]")];
const NEARLY = 1e-3; // the error is nearly orthogonal once J − J* is below this share of J*

const showText = (id, text) => setText(findElement(id), text);

/** Return every number on the page, by the name that its element asks for. */
function computeValues(theta) {
  const { bowl, ridge } = state;
  const excess = computeExcess(bowl, theta);
  const gradient = computeGradient(bowl, theta);
  const ridgeTheta = solveWithRidge(bowl, ridge);
  const values = {
    ...getMoments(),
    ...getSliderValues(),
    minimum: bowl.minimum,
    explained: computeExplained(bowl),
    excess,
    cost: bowl.minimum + excess,
    "ridge-cost": getBottom(bowl) + computeExcess(bowl, ridgeTheta),
  };
  const pull = times(-0.5, gradient); // E[e x] = p − Φθ
  const vectors = {
    best: bowl.best,
    lambda: bowl.values,
    theta,
    gradient,
    pull,
    ridged: ridgeTheta,
  };
  for (const [name, vector] of Object.entries(vectors)) {
    vector.forEach((value, i) => (values[name + i] = value));
  }
  return values;
}

/** Show each value to four digits, with all of its digits in the tooltip. */
function showValues(values) {
  for (const node of VALUE_NODES) {
    const name = node.dataset.value;
    const value = values[name];
    let text = formatNumber(value, name === "correlation" ? countCorrelationDigits(value) : 4);
    if (node.tagName === "INPUT") text = showInBox(node, Number.isNaN(value) ? "" : text);
    else setText(node, text);
    const title = Number.isNaN(value) ? "not known" : value;
    setAttributes(node, { title, style: `--letters: ${text.length}` });
  }
}

/** Return enough digits that a correlation just short of 1 does not read as 1. */
function countCorrelationDigits(rho) {
  if (getRank(state.bowl) < 2) return 4;
  const nines = -Math.log10(Math.max(1 - Math.abs(rho), 0));
  return clamp(Math.ceil(nines) + 1, 4, 17);
}

function showSliders() {
  for (const [name, value] of Object.entries(getSliderValues())) {
    const slider = findElement(name);
    const obstacle = findSliderObstacle(name);
    slider.value = value / state.sliderUnits[name] || 0;
    setAttributes(slider, { "aria-valuetext": formatNumber(value), title: obstacle });
    slider.disabled = slider.nextElementSibling.disabled = Boolean(obstacle);
  }
}

/** Show each E[e x] as a bar, against its size where J − J* is the frame's rise. */
function showGauges(values) {
  getSizes(state.bowl.phi).forEach((size, i) => {
    const typical = size * Math.sqrt(state.planeFrame.rise);
    const share = typical && Math.tanh(values[`pull${i}`] / typical);
    findElement(`bar${i}`).style.transform = `scaleX(${share})`;
    showText(`feature${i}`, nameGauge(i));
  });
  let verdict = "e is not orthogonal to x, so J can fall.";
  if (values.excess < NEARLY * (values.minimum || chooseRise(state.bowl)))
    verdict = "e is nearly orthogonal to x.";
  if (values.excess === 0) verdict = "✓ Orthogonal: e ⊥ x, so J = J*.";
  showText("orthogonal", verdict);
  findElement("orthogonal").classList.toggle("good", values.excess === 0);
}

/** Return E[e·area] for θ[area], E[e·x₂] for θ₂, and Re E[e*·x₂] for Re θ₂. */
function nameGauge(which) {
  const { part, name, index } = splitLabel(shortenLabel(getPreset().labels, which, 14));
  return `${part}E[e${part ? "*" : ""}·${name ?? `x${index}`}]`;
}

/** Say whether a method converges at this step, as {text, isBad}. */
function judgeStep(method, run) {
  const { bowl, step } = state;
  const name = method === "lms" ? "LMS" : "Descent";
  if (step === 0 || getRank(bowl) === 0) {
    return { text: `${name} stays put: ${step === 0 ? "μ = 0" : "J is level"}.`, isBad: false };
  }
  const bound = computeStepBound(state, method);
  const limit = method === "lms" ? formatNumber(bound, 3) : `2/λ₁ = ${formatNumber(bound)}`;
  const margin = add(bound, -step);
  const isOnShow = method === state.method;
  if (margin === 0) return { text: `✗ ${name} never settles: μ = ${limit}.`, isBad: true };
  if (margin < 0) {
    // Beyond its bound, LMS has rare bursts that one short run may miss.
    const isCertain = method === "descent" || (isOnShow && run.hasBlownUp);
    return {
      text: `✗ ${name} ${isCertain ? "diverges" : "is unstable"}: μ > ${limit}.`,
      isBad: true,
    };
  }
  let outcome = method === "lms" ? "is stable" : "converges";
  if (method === "lms" && isOnShow) {
    const secondHalf = run.path.slice(run.path.length / 2);
    outcome = `hovers at J* + ${formatNumber(mean(secondHalf.map((theta) => computeExcess(bowl, theta))), 2)}`;
  }
  return { text: `✓ ${name} ${outcome}: μ < ${limit}.`, isBad: false };
}

function describeEigenvalues() {
  const { values } = state.bowl;
  const { isSingle } = getPreset();
  if (getRank(state.bowl) < (isSingle ? 1 : 2)) return "Φ is singular";
  return isSingle ? "" : `λ₁/λ₂ = ${formatNumber(values[0] / values[1], 3)}`;
}

function describePoints() {
  const { origin, bowl, points } = state;
  if (points.length < FEWEST_FOR_NOISE) return "Correlation and noise need a third point.";
  if (origin !== "moments") return "Drag a point, or click to add one.";
  const constant = getPreset().isSingle ? "" : `, with x₀ = ${formatNumber(getX0())}`;
  return `Made up to have ${Number.isNaN(bowl.minimum) ? "this Φ and p" : "these moments"}${constant}.`;
}

function describePlane() {
  if (getPreset().isSingle) return "Drag θ. With one weight, J is a parabola.";
  if (getRank(state.bowl) === 0) return "J is the same everywhere.";
  const scales = state.planeFrame.isToScale ? "Drag θ." : "Unequal scales.";
  return `${scales} Contours are labelled J − J*.`;
}

function showSentences() {
  const { question, answer, note, isSingle } = getPreset();
  const isStandIn = state.origin === "moments";
  const changed = "You have changed the bowl, so it is no longer that of your fit.";
  showText("question", question);
  showText("answer", answer);
  showText("note", note && !state.isPresetBowl ? changed : note);
  showText("data-title", isStandIn ? "Stand-ins" : "The data");
  showText("model", isSingle ? "ŷ = θx" : `ŷ = θ₀${isStandIn ? "x₀" : ""} + θ₁x₁`);
  showText("data-hint", describePoints());
  showText("plane-hint", describePlane());
  showText("ridge-cost-name", getCostName(state.bowl));
  showText("spread", describeEigenvalues());
}

function showButtons() {
  const press = (button, isPressed) => setAttributes(button, { "aria-pressed": isPressed });
  for (const button of findElement("presets").children)
    press(button, button.textContent === state.preset);
  for (const method of Object.keys(STEP_COUNTS))
    press(findElement(method), method === state.method);
  press(findElement("squares"), state.hasSquares);
  findElement("remove").disabled = state.points.length === 1;
  findElement("undo").disabled = !canUndo() && drafts.size === 0;
  findElement("redo").disabled = !canRedo();
}

function showReadouts(run) {
  const values = computeValues(run.theta);
  showValues(values);
  showGauges(values);
  showSliders();
  for (const method of Object.keys(STEP_COUNTS)) {
    const { text, isBad } = judgeStep(method, run);
    showText(`${method}-verdict`, text);
    findElement(`${method}-verdict`).classList.toggle("bad", isBad);
  }
}
