// The page starts here.

/** Show the state that the address holds, or else the first preset. */
function loadAddress() {
  loadPreset(PRESETS[0]);
  if (!location.hash) return;
  const linked = decodeState(location.hash);
  if (linked) state = linked;
  else
    notice = {
      text: "This link is damaged, or is for another page. Here is the default.",
      isBad: true,
    };
}

document.body.classList.toggle("framed", window !== window.top);
connectPlane(findElement("plane"));
connectData(findElement("data"));
connectSurface(findElement("surface"));
BOXES.forEach(connectBox);
["correlation", "noise", "ridge", "step"].forEach(connectSlider);
connectButtons();
connectUndo();
connectPasting();

loadAddress();
recordState();
play();
measureAndRedraw();
window.addEventListener("hashchange", () => startAfresh(loadAddress));
const resizing = new ResizeObserver(measureAndRedraw);
for (const svg of document.querySelectorAll(".view > svg")) resizing.observe(svg);
