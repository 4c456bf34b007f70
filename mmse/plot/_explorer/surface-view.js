// The bowl in space, made of lit tiles. Its floor runs from −1 to 1 both ways.

// Each half of the bowl has this many tiles across and along: smooth, yet quick on a phone.
const [BANDS, SECTORS] = [7, 18];
const SHADES = 20;
const AXIS_HEIGHT = 1.6; // of the J axis
const FLOOR = { left: -1, top: -1, right: 1, bottom: 1 };
const LAMP = [-0.55, 0.45, 0.7]; // the light comes from the upper left, and from the front

/** Return a function that turns a point in space into [right, up, toward the viewer]. */
function makeRotation({ turn, tilt }) {
  const [cosTurn, sinTurn] = [Math.cos(turn), Math.sin(turn)];
  const [cosTilt, sinTilt] = [Math.cos(tilt), Math.sin(tilt)];
  return ([x, y, z]) => {
    const back = x * sinTurn + y * cosTurn;
    return [x * cosTurn - y * sinTurn, z * cosTilt + back * sinTilt, z * sinTilt - back * cosTilt];
  };
}

/** Return whether a tile's inner side is seen, and how squarely that faces the lamp, from 0 to 1. */
function lightTile([a, b, c, d]) {
  const u = c.map((at, i) => at - a[i]);
  const v = d.map((at, i) => at - b[i]);
  const normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
  const facing = sum(normal.map((at, i) => at * LAMP[i])) / Math.hypot(...normal);
  const light = clamp((Math.sign(normal[2]) * facing + 0.4) / 1.4 || 0, 0, 1);
  return { isInner: normal[2] > 0, light };
}

/** Push each corner of a tile out by half a pixel, so that no seams show. */
function widenTile(corners) {
  return corners.map((corner, i) => {
    const [before, after] = [1, 3].map((k) => normalize(minus(corner, corners[(i + k) % 4])));
    return plus(corner, times(0.5, plus(before, after)));
  });
}

/**
 * Make the surface within a rim, as one shape for each shade, which is far quicker than one for
 * each tile. A bowl is convex, so painting its inside before its outside hides all that it should.
 */
function makeTiles(rim, toSpace, flatten) {
  const [across, along] = state.bowl.vectors;
  const isRightHanded = dot(across, turnRight(along)) > 0;
  const spine = rim[0].map((theta, i) => times(0.5, plus(theta, rim[1][i])));
  const shades = range(2 * SHADES).map(() => []);
  rim.forEach((edge, half) => {
    const traceRib = (share) =>
      spine.map((from, i) => plus(from, times(share, minus(edge[i], from))));
    const mesh = spaceEvenly(0, 1, BANDS + 1).map((share) => traceRib(share).map(toSpace));
    // Every tile must run anticlockwise when seen from above.
    if (isRightHanded === (half === 1)) mesh.reverse();
    for (const k of range(BANDS)) {
      for (const i of range(SECTORS)) {
        const corners = [mesh[k][i], mesh[k][i + 1], mesh[k + 1][i + 1], mesh[k + 1][i]];
        const { isInner, light } = lightTile(corners);
        const shade = Math.round(light * (SHADES - 1));
        shades[isInner ? shade : SHADES + shade].push(widenTile(corners.map(flatten)));
      }
    }
  });
  return shades.map((tiles, n) => {
    const lightness = (n < SHADES ? 62 : 40) + (30 * (n % SHADES)) / SHADES;
    return { ...makeLines("surface", tiles), fill: `hsl(205 68% ${lightness}%)` };
  });
}

/** Make the J axis at the floor's leftmost corner, and the weights' names at its near edges. */
function makeSurfaceAxes(project, costs, lift, em) {
  const [corner] = listCorners(FLOOR).sort((a, b) => project(a, 0)[0] - project(b, 0)[0]);
  const top = project(corner, AXIS_HEIGHT);
  const ticks = makeTicks(costs, 3).map(({ value, text }) => ({
    text,
    at: project(corner, lift(value)),
  }));
  // A tick's mark is on the far side from its number, lest it be read as a minus sign.
  const marks = ticks.map(({ at }) => [minus(at, [0.3 * em, 0]), at]);
  const tickLabels = ticks.map(({ text, at }) => {
    const [width] = measureLabel({ text, font: "tick" }, em);
    return { text, font: "tick", spots: [plus(at, [0.2 * em + width / 2, 0])] };
  });
  const names = range(2).map((which) => {
    const middles = [1, -1].map((side) => project([side, side].with(which, 0), 0));
    const [near] = middles.sort((a, b) => b[1] - a[1]);
    const directions = sortDirections(minus(near, project([0, 0], 0)));
    const text = shortenLabel(getPreset().labels, which, 12);
    return { text, font: "title", beside: near, gap: 0.3 * em, directions };
  });
  const title = { text: getCostName(state.bowl), font: "title", beside: top, gap: 0.6 * em };
  return {
    shape: makeLines("post", [[project(corner, 0), top], ...marks]),
    labels: [title, ...names, ...tickLabels],
  };
}

/** Return how high and how long the bowl is drawn, so that it holds the markers in the frame. */
function chooseRim(run) {
  const { bowl, planeFrame, start, ridge } = state;
  const held = [start, solveWithRidge(bowl, ridge), getFitTheta(), ...run.path].filter(
    (theta) => theta && isInFrame(planeFrame, theta),
  );
  const height = Math.max(
    1.15 * planeFrame.rise,
    ...held.map((theta) => computeExcess(bowl, theta)),
  );
  const usualReach = 1.35 * measureUnitAlong(planeFrame, bowl.vectors[1]);
  const reach = Math.max(usualReach, ...held.map((theta) => Math.abs(measureMiss(bowl, theta)[1])));
  const edge = getRank(bowl) > 0 ? traceContour(bowl, height, reach, SECTORS) : [];
  const spots = [...edge.flat(), ...held].flatMap((theta) => toFrameUnits(planeFrame, theta));
  // The rim may overhang the floor by a tenth. Beyond that the floor is made to cover more.
  return { height, reach, edge, floorUnits: Math.max(1, ...spots.map((at) => Math.abs(at) / 1.1)) };
}

/** Return a function that turns [right, up] into a pixel, so that the scene fills the view. */
function fitToView({ width, height, em }, tilt) {
  const lowest = -Math.SQRT2 * Math.sin(tilt);
  const highest = AXIS_HEIGHT * Math.cos(tilt) + 1.3 * Math.sin(tilt);
  const scale = Math.min((width - em) / 2.9, (height - 1.5 * em) / (highest - lowest));
  const middle = (lowest + highest) / 2;
  return ([right, up]) => [width / 2 + scale * right, height / 2 - scale * (up - middle)];
}

function drawSurface(view, run) {
  const { bowl, planeFrame, camera } = state;
  const rim = chooseRim(run);
  const bottom = getBottom(bowl);
  const floorCost = Math.max(bottom - planeFrame.rise, 0);
  const topCost = Math.max(bottom + rim.height, floorCost + 1.4 * planeFrame.rise);
  const lift = (cost) => (AXIS_HEIGHT * (cost - floorCost)) / (topCost - floorCost);

  const rotate = makeRotation(camera);
  const flatten = fitToView(view, camera.tilt);
  const project = (onFloor, height) => flatten(rotate([...onFloor, height]));
  const toFloor = (theta) => times(1 / rim.floorUnits, toFrameUnits(planeFrame, theta));
  const toSpace = (theta) => rotate([...toFloor(theta), lift(bottom + computeExcess(bowl, theta))]);
  const place = (theta) => flatten(toSpace(theta));
  const placeBelow = (theta) => project(toFloor(theta), 0);

  const levels = rim.edge.length
    ? chooseLevels(planeFrame).filter((level) => level < rim.height)
    : [];
  const hoops = levels.flatMap((level) => traceContour(bowl, level, rim.reach, SECTORS));
  const shadows = hoops.filter((half) => half.every((theta) => isInside(FLOOR, toFloor(theta))));
  const placeAll = (halves, placeOne) => halves.map((half) => half.map(placeOne));
  const axes = makeSurfaceAxes(project, [floorCost, topCost], lift, view.em);
  const markerBox = shrinkRectangle(view.bounds, MARKER_MARGIN * view.em);
  const { trail, markers, labels, obstacles } = makeMarkers(run, place, markerBox, 0.85 * view.em);
  paint(view.svg, [
    makePolygon(
      "ground",
      listCorners(FLOOR).map((corner) => project(corner, 0)),
    ),
    makeLines("shadow", placeAll(shadows, placeBelow)),
    makeLine("drop", [placeBelow(bowl.best), place(bowl.best)]),
    ...(rim.edge.length ? makeTiles(rim.edge, toSpace, flatten) : []),
    makeLines("hoop", placeAll(hoops, place)),
    makeLines("rim", placeAll(rim.edge, place)),
    axes.shape,
    makeLine("drop orange", [placeBelow(run.theta), place(run.theta)]),
    ...trail,
    ...markers,
    ...placeLabels(view, [...labels, ...axes.labels], obstacles),
  ]);
}
