// The starting points, each with one question. Python's settings make the first of them.

const OPENING_TEXT = document.getElementById("opening").textContent;
const OPENING = JSON.parse(OPENING_TEXT);

const PRESET_DEFAULTS = {
  labels: ["θ₀", "θ₁"],
  isSingle: false, // there is one weight, θ₁, beside a feature x₀ = 0
  origin: "lesson", // of the points: "lesson", "pasted", or "moments" if they only stand in
  note: "",
  fitTheta: null, // the user's own θ, where that is not θ*
  ridge: 0,
  step: 0.4,
  method: "", // of the run on show: "descent", "lms" or none
};

/** Return the model y = weightsᵀx + noise, for features of power 1 and this correlation. */
function makeModel(correlation, noise, weights) {
  return { bowl: makeBowlFromModel([1, 1], correlation, weights, noise), weights };
}

const { correlation: FIRST_CORRELATION = 0.6, noise: FIRST_NOISE = 0.5 } = OPENING.lesson ?? {};

const LESSONS = [
  {
    name: "Orthogonality",
    question: "Drag θ until the error is orthogonal to both features. Where have you arrived?",
    answer: "At the bottom. E[e·x] = p − Φθ = −∇J / 2, so it is zero just where J is level.",
    ...makeModel(FIRST_CORRELATION, FIRST_NOISE, [2, 1]),
    start: [-1.5, 2.5],
    ...(OPENING.lesson && { ridge: OPENING.ridge, step: OPENING.step }),
  },
  {
    name: "Outlier",
    question: "Drag the rightmost point straight down. The bowl moves, but does its shape change?",
    answer: "No. The shape is Φ = E[xxᵀ], which does not depend on y. Drag sideways to change it.",
    ...makeModel(0.3, 0.1, [2, 1]),
    start: [2, 1],
  },
  {
    name: "Trough",
    question: "At correlation 1 every point has the same x₁. Which lines fit them best?",
    answer: "All lines through their mean: the whole floor of the trough. θ* is the nearest to 0.",
    ...makeModel(1, 0.5, [2, 1]),
    start: [-1, 2.5],
  },
  {
    name: "Ridge",
    question: "Slide the ridge to 0 and back. Along which eigen-axis does the diamond leave θ*?",
    answer: "The long one, where J rises least. Each axis keeps λ / (λ + ridge) of its part of θ*.",
    ...makeModel(0.8, 0.5, [3.5, -0.5]),
    start: [3.5, -0.5],
    ridge: 0.4,
  },
  {
    name: "Step size",
    question: "Slide the step μ up. Which eigenvalue decides when the descent blows up?",
    answer: "The largest. A step multiplies θ − θ* along each axis by 1 − μλ, so μ must be < 2/λ₁.",
    ...makeModel(0.8, 0.5, [2, 1]),
    start: [-1.5, 3],
    step: 0.95,
    method: "descent",
  },
  {
    name: "LMS",
    question: "LMS learns from one point at a time, and never settles. Which sliders calm it?",
    answer:
      "Step and noise. Each point pulls θ its own way, which adds about μ J* (λ₁ + λ₂) / 2 to J.",
    ...makeModel(0.4, 1, [2, 1]),
    start: [-1.5, 2.5],
    step: 0.12,
    method: "lms",
  },
];

/** Return the preset for the user's own fit, which Python has solved. */
function makeFitPreset({ labels, values, vectors, best, minimum, note, marker, ridge, step }) {
  const isSingle = labels.length === 1;
  const toPair = (list, first) => (isSingle ? [first, ...list] : list);
  const swapped = [
    [0, 1],
    [1, 0],
  ];
  const bowl = makeBowlFromEigen({
    values: isSingle ? [...values, 0] : values,
    vectors: isSingle ? swapped : vectors,
    best: toPair(best, 0),
    minimum: minimum ?? NaN,
  });
  const fitTheta = marker && dropRoundedWeights(toPair(marker.theta, 0), bowl.phi, bowl.best);
  if (marker) {
    const place = formatVector(fitTheta.slice(-labels.length));
    note += ` Your fit, ${marker.cause}, is at ${place}${marker.cost}.`;
  }
  return {
    name: "Your fit",
    question: "How far can θ stray from θ* before J rises much, and which way?",
    answer: "A move of d along an eigen-axis adds λd² to J, so θ can stray most where λ is small.",
    labels: toPair(labels, "θ"),
    origin: "moments",
    start: [0, 0],
    isSingle,
    note,
    fitTheta,
    bowl,
    ridge,
    step,
  };
}

// Pasting chooses this one, so it has no button and no bowl of its own.
const PASTED = {
  name: "Your data",
  question: "Drag θ to fit your points by eye. How near to J* can you get?",
  answer: "Go to θ* shows the least. If x₁ is far from 0 the valley is thin, and hard to follow.",
  origin: "pasted",
};

const PRESETS = [...(OPENING.lesson ? [] : [makeFitPreset(OPENING)]), ...LESSONS, PASTED].map(
  (preset) => ({ ...PRESET_DEFAULTS, ...preset }),
);

const findPreset = (name) => PRESETS.find((preset) => preset.name === name);
