// Undo and redo. The timeline holds the state after each finished change.

const timeline = { states: [], position: -1 };

const canUndo = () => timeline.position > 0;
const canRedo = () => timeline.position < timeline.states.length - 1;

/** Add the state to the timeline, unless it is the same but for which point is chosen. */
function recordState() {
  const describe = (some) => JSON.stringify({ ...some, chosen: 0 });
  if (describe(state) !== describe(timeline.states[timeline.position])) {
    timeline.position += 1;
    timeline.states.length = timeline.position;
  }
  timeline.states[timeline.position] = state;
}

/** Go back one change for −1, or forward for 1. For 0, give up a change that is not finished. */
function moveInTimeline(steps) {
  timeline.position = clamp(timeline.position + steps, 0, timeline.states.length - 1);
  state = timeline.states[timeline.position];
}
