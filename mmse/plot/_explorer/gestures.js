// The mouse, a finger and the keyboard in the three views.
//
// A finger drags only θ or a point, or turns the bowl sideways. Anywhere else it scrolls the page.

const GRAB = 1.2; // how near to a marker a press must be, in ems
const SNAP = 0.45; // how near to the bottom a dragged θ falls into it, in ems
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function findPixel(svg, { clientX, clientY }) {
  const { left, top } = svg.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

const isWithin = (ems, svg, a, b) => norm(minus(a, b)) < ems * views[svg.id].em;

/**
 * Connect a view's pointer. `grab(pixel, isTouch)` returns a function that follows the drag, or
 * null if the press grabs nothing. `tap(pixel)` gets a click that grabbed nothing.
 */
function connectPointer(svg, { grab, tap, drop, canScroll = false }) {
  let follow = null;
  let hasGrabbed = false;
  svg.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    finishTyping();
    follow = grab(findPixel(svg, event), event.pointerType === "touch");
    hasGrabbed = follow !== null;
    if (follow) svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => {
    if (follow && event.isPrimary) preview(() => follow(findPixel(svg, event)));
  });
  svg.addEventListener("pointerup", (event) => {
    if (!follow || !event.isPrimary) return;
    follow = null;
    finishChange();
    drop?.();
  });
  // The browser cancels a touch that turns out to be a scroll.
  svg.addEventListener("pointercancel", () => {
    if (follow) preview(() => moveInTimeline(0));
    follow = null;
  });
  const preventScroll = (event) => follow && !canScroll && event.preventDefault();
  svg.addEventListener("touchmove", preventScroll, { passive: false });
  svg.addEventListener("click", (event) => {
    if (tap && !hasGrabbed) act(() => tap(findPixel(svg, event)));
  });
}

/** Connect a view's keys. An arrow calls `move` with its direction, five times as long with Shift. */
function connectKeys(svg, move, otherKeys = {}) {
  svg.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    const change = arrow ? () => move(times(event.shiftKey ? 5 : 1, arrow)) : otherKeys[event.key];
    if (!change) return;
    event.preventDefault();
    preview(change);
    keepMarkersInView();
    // A key that is held down makes one change, which ends when the key or the focus leaves.
    svg.onkeyup = svg.onblur = () => {
      svg.onkeyup = svg.onblur = null;
      finishChange();
    };
  });
}

function goToBottom() {
  update({ method: "" });
  moveTheta(state.bowl.best);
}

function connectPlane(svg) {
  /** Move θ to a pixel, or to θ* or the floor of a trough if that is near. */
  function dragTo(at) {
    const { bowl } = state;
    const { place, findTheta } = drawn.plane;
    const theta = findTheta(at);
    const alongFloor = measureMiss(bowl, theta).map((miss, k) => (bowl.values[k] > 0 ? 0 : miss));
    const minimisers = [bowl.best, plus(bowl.best, combineVectors(bowl, alongFloor))];
    moveTheta(minimisers.find((each) => isWithin(SNAP, svg, place(each), place(theta))) ?? theta);
    update({ planeFrame: extendFrame(state.planeFrame, state.start) });
  }
  function grab(at, isTouch) {
    const handles = [getRun().theta, state.start].map(drawn.plane.place);
    if (isTouch && !handles.some((handle) => isWithin(1.5 * GRAB, svg, handle, at))) return null;
    if (!isTouch) preview(() => dragTo(at));
    return dragTo;
  }
  function tap(at) {
    dragTo(at);
    play();
  }
  function nudge([right, up]) {
    const counts = getPreset().isSingle ? [0, right + up] : [right, up];
    const move = counts.map((count, i) => count * roundDown(state.planeFrame.unit[i] / 25));
    moveTheta(plus(state.start, move));
  }
  connectPointer(svg, { grab, tap, drop: play });
  connectKeys(svg, nudge, { Home: goToBottom, Enter: play });
}

function connectData(svg) {
  let pressesOnPoints = 0; // in a row, so that a double click does not remove what it has added
  function grab(at) {
    const pixels = state.points.map(drawn.data.toPixel);
    const distances = pixels.map((pixel) => norm(minus(pixel, at)));
    const nearest = distances.indexOf(Math.min(...distances));
    const isOnPoint = isWithin(GRAB, svg, pixels[nearest], at);
    pressesOnPoints = isOnPoint ? pressesOnPoints + 1 : 0;
    if (!isOnPoint) return null;
    preview(() => update({ chosen: nearest }));
    const [x1] = state.points[nearest];
    const offset = minus(pixels[nearest], at);
    return (to) => {
      const moved = drawn.data.fromPixel(plus(to, offset));
      // A drag that is all but vertical changes y alone, and so leaves Φ as it is.
      const isVertical = isWithin(SNAP, svg, [to[0], 0], [at[0], 0]);
      moveChosenPoint([isVertical ? x1 : moved[0], moved[1]]);
    };
  }
  function tap(at) {
    if (isInside(drawn.data.box, at)) addPoint(drawn.data.fromPixel(at));
  }
  connectPointer(svg, { grab, tap });
  svg.addEventListener("dblclick", () => pressesOnPoints >= 2 && act(removeChosenPoint));

  function shiftChosen(counts) {
    const move = state.dataFrame.map(([low, high], i) => counts[i] * roundDown((high - low) / 40));
    return plus(state.points[state.chosen], move);
  }
  function choose(offset) {
    const count = state.points.length;
    update({ chosen: (state.chosen + offset + count) % count });
  }
  connectKeys(svg, (arrow) => moveChosenPoint(shiftChosen(arrow)), {
    " ": () => choose(1),
    PageDown: () => choose(1),
    PageUp: () => choose(-1),
    Enter: () => addPoint(shiftChosen([2, 2])),
    Delete: removeChosenPoint,
    Backspace: removeChosenPoint,
  });
}

function connectSurface(svg) {
  function turn({ turn, tilt }, [right, up]) {
    update({ camera: { turn: turn + right, tilt: clamp(tilt - up, 0.05, Math.PI / 2) } });
  }
  function grab(from) {
    const { camera } = state;
    const radiansPerPixel = 4 / views[svg.id].width;
    return (to) => turn(camera, times(radiansPerPixel, [to[0] - from[0], from[1] - to[1]]));
  }
  connectPointer(svg, { grab, canScroll: true });
  connectKeys(svg, (arrow) => turn(state.camera, times(0.1, arrow)));
}
