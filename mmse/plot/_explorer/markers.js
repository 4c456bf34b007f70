// The markers that the contours, the parabola and the surface share, with their names.

/**
 * Return the run's trail, and the markers of θ, θ* and the rest with their labels and obstacles.
 * `place` gives the pixel of a θ. A marker that is beyond `box`, as in a run that diverges, waits
 * at its edge.
 */
function makeMarkers({ path, theta }, place, box, em) {
  const { bowl, ridge, method, start } = state;
  const isTrough = getRank(bowl) < (getPreset().isSingle ? 1 : 2);
  const makeRing = (at, radius) => makeDisc("theta", at, radius);
  const makeStar = (at, radius) =>
    makeSymbol(
      "star",
      at,
      range(10).map((i) => (i % 2 ? 0.42 * radius : radius)),
    );
  const makeDiamond = (at, radius) => makeSymbol("diamond", at, Array(4).fill(radius));
  const makeTriangle = (at, radius) => makeSymbol("step", at, Array(3).fill(radius));

  // They are in order of importance, which is the order in which their names are placed.
  const wanted = [
    { theta, text: "θ", colour: "orange", make: makeRing, size: 0.62 },
    { theta: bowl.best, text: isTrough ? "θ*, min. norm" : "θ*", make: makeStar, size: 0.58 },
    { theta: getFitTheta(), text: "your fit", colour: "green", make: makeDiamond, size: 0.5 },
    {
      theta: ridge && solveWithRidge(bowl, ridge),
      text: "ridge",
      colour: "green",
      make: makeDiamond,
      size: 0.5,
    },
    {
      theta: theta !== start && start,
      text: "start",
      colour: "purple",
      make: makeTriangle,
      size: 0.45,
    },
  ];
  const shown = wanted
    .filter((marker) => marker.theta)
    .map((marker) => {
      const exact = place(marker.theta);
      const at = moveInside(box, exact);
      const isBeyond = norm(minus(at, exact)) > 0.5 * em;
      return { ...marker, at, text: isBeyond ? `${marker.text} is outside` : marker.text };
    });
  const steps =
    method === "descent" ? path.map((each) => makeDisc("step", place(each), 0.17 * em)) : [];
  return {
    trail: method ? [makeLine("path", path.map(place)), ...steps] : [],
    markers: shown.map(({ make, at, size }) => make(at, size * em)),
    obstacles: shown.map(({ at, size }) => makeRectangle(at, times(size * em, [1.5, 1.5]))),
    labels: shown.map(({ text, colour, at, size }) => {
      return { text, colour, font: "name", beside: at, gap: (size + 0.1) * em };
    }),
  };
}

/** Return the height at which J* is drawn. Without σ², the views show J − J*. */
const getBottom = (bowl) => bowl.minimum || 0;
const getCostName = (bowl) => (Number.isNaN(bowl.minimum) ? "J − J*" : "J");
