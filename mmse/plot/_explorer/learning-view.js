// J − J* along the run, on a scale of decades.

const DECADES_SHOWN = 5; // below the frame's rise; a run that gets lower has arrived

function drawLearning(view, { path, reached }) {
  const { bowl, planeFrame, method } = state;
  const decades = path.map((theta) => Math.log10(computeExcess(bowl, theta) || Number.MIN_VALUE));
  const arrived = Math.log10(planeFrame.rise) - DECADES_SHOWN;
  const high = Math.ceil(Math.max(arrived, ...decades)) + 0.3;
  const low = Math.floor(Math.max(arrived, Math.min(...decades))) - 0.3;
  const span = [Math.min(low, high - 4), high];
  const ticks = makeUpTicks(view, span).map(({ value }) => ({
    value,
    text: formatNumber(10 ** value, 1),
  }));
  const chart = makeChart(
    view,
    [[0, STEP_COUNTS[method]], span],
    [() => "step", () => "J − J*"],
    ticks,
  );
  const curve = decades.map((decade, n) => chart.toPixel([n, decade]));
  const radius = 0.4 * view.em;
  const current = moveInside(shrinkRectangle(chart.box, radius), curve[reached]);
  chart.draw({ shapes: [makeLine("path", curve)], markers: [makeDisc("theta", current, radius)] });
}
