// The boxes, sliders and buttons, undo and redo, and pasting.

const SLIDE = 8; // pixels that a finger must move sideways before it counts as sliding

const onClick = (id, handler) => findElement(id).addEventListener("click", handler);

function connectBox(box) {
  setAttributes(box, { autocomplete: "off", spellcheck: false, enterkeyhint: "done" });
  box.addEventListener("focus", () => box.select());
  box.addEventListener("input", () => noteTyping(box));
  box.addEventListener("blur", finishTyping);
  box.addEventListener("keydown", (event) => event.key === "Enter" && finishTyping());
}

function connectSlider(name) {
  const slider = findElement(name);
  // A touch may yet become a scroll, so its value waits until the finger slides or lifts.
  let touch = null;
  const slideTo = (position) => preview(() => setSlider(name, position * state.sliderUnits[name]));
  function releaseTouch() {
    if (touch?.position !== undefined) slideTo(touch.position);
    touch = null;
  }
  slider.addEventListener("pointerdown", (event) => {
    touch = event.pointerType === "touch" ? { x: event.clientX, y: event.clientY } : null;
  });
  slider.addEventListener("pointermove", (event) => {
    if (!touch) return;
    const [sideways, upward] = [event.clientX - touch.x, event.clientY - touch.y].map(Math.abs);
    if (sideways > Math.max(SLIDE, upward)) releaseTouch();
  });
  slider.addEventListener("pointerup", () => {
    releaseTouch();
    finishChange();
  });
  slider.addEventListener("pointercancel", () => preview(() => moveInTimeline(0)));
  slider.addEventListener("keydown", () => (touch = null));
  slider.addEventListener("input", () => {
    if (!touch) return slideTo(slider.valueAsNumber);
    touch.position = slider.valueAsNumber;
    requestRedraw(); // which puts the knob back
  });
  slider.addEventListener("change", () => !touch && finishChange());
}

/** Discard what was typed and refused, and the message on show. */
function dismiss() {
  discardDrafts();
  notice = NO_NOTICE;
  requestRedraw();
}

/** Undo for −1, or redo for 1. Typing that has not been accepted is the first thing to undo. */
function undoOrRedo(steps) {
  const undoesTyping = steps < 0 && drafts.size > 0;
  dismiss();
  if (undoesTyping) return;
  moveInTimeline(steps);
  showSteps(Infinity);
  writeAddress();
}

function connectUndo() {
  onClick("undo", () => undoOrRedo(-1));
  onClick("redo", () => undoOrRedo(1));
  onClick("dismiss", dismiss);
  document.addEventListener("keydown", (event) => {
    if (findElement("paste-dialog").open) return;
    if (event.key === "Escape") dismiss();
    const key = event.key.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || event.altKey || !["z", "y"].includes(key)) return;
    event.preventDefault();
    undoOrRedo(key === "z" && !event.shiftKey ? -1 : 1);
  });
}

/** Start from a whole new state, as a preset, a link or pasted data does. */
function startAfresh(load) {
  act(() => {
    discardDrafts();
    load();
    findElement("answer").parentNode.open = false;
  });
  play();
}

/** Use pasted text as the points. If it cannot be read, keep it in the dialog beside the reason. */
function usePasted(text) {
  const dialog = findElement("paste-dialog");
  findElement("pasted").value = text;
  try {
    const { points, names, summary } = parseColumns(text);
    startAfresh(() => {
      loadPoints(points, names);
      notice = { text: `${summary} θ and μ are set to suit them.`, isBad: false };
    });
    showText("paste-problem", "");
    dialog.close();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    showText("paste-problem", error.message);
    if (!dialog.open) dialog.showModal();
  }
}

function connectPasting() {
  const dialog = findElement("paste-dialog");
  showText("most-points", String(MOST_POINTS));
  onClick("paste", () => {
    dialog.showModal();
    findElement("pasted").select();
  });
  onClick("use-pasted", () => usePasted(findElement("pasted").value));
  onClick("cancel-paste", () => dialog.close());
  document.addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text/plain");
    const isForBox = BOXES.includes(event.target) && !/[\t\n]/.test(text.trim());
    if (dialog.open || isForBox) return;
    event.preventDefault();
    usePasted(text);
  });
}

function connectButtons() {
  for (const preset of PRESETS.filter(({ bowl }) => bowl)) {
    const button = findElement("presets").appendChild(document.createElement("button"));
    setText(button, preset.name);
    button.addEventListener("click", () => startAfresh(() => loadPreset(preset)));
  }
  for (const method of Object.keys(STEP_COUNTS)) {
    onClick(method, () => {
      act(() => update({ method }));
      play();
    });
  }
  onClick("stop", () => act(() => update({ method: "" })));
  onClick("bottom", () => act(goToBottom));
  onClick("reframe", () => act(fitViews));
  onClick("remove", () => act(removeChosenPoint));
  onClick("squares", () => act(() => update({ hasSquares: !state.hasSquares })));
  for (const button of document.querySelectorAll("[data-save]")) {
    button.addEventListener("click", () => {
      finishTyping();
      redraw();
      saveView(findElement(button.dataset.save));
    });
  }
}
