"""The explorer's frame rate in the best of three drags, in Chromium with no graphics card."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from mmse.plot import Explorer

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import find_middle, launch_chromium

TARGET = 50
SCREENS = {
    "Projector, 1920 × 1080": {"viewport": {"width": 1920, "height": 1080}},
    "Phone, 390 × 844 at 3×": {"viewport": {"width": 390, "height": 844}, "device_scale_factor": 3},
}
DRAGS = {
    "θ": ("Orthogonality", "#plane .theta"),
    "a point": ("Orthogonality", "#data .point"),  # which redraws everything, as a slider does
    "a point, with LMS on": ("LMS", "#data .point"),
    "the bowl": ("Orthogonality", "#surface"),
    "one of 500 points, with squares": ("Paste data", "#data .point"),
}
MOST_POINTS = "\n".join(f"{x}\t{x / 100 + np.sin(x * x):.3f}" for x in range(500))
# Only the frames in which a drawing changed are counted.
COUNT = """() => {
    window.drawn = [];
    const note = new MutationObserver(() => drawn.push(document.timeline.currentTime));
    note.observe(document.querySelector("main"), {subtree: true, attributeFilter: ["d"]});
}"""


def measure_frame_rate(page, preset, handle):
    page.goto(page.url.partition("#")[0])
    if preset == "Paste data":
        page.click("#squares")
        page.click("#paste")
        page.fill("#pasted", MOST_POINTS)
        page.click("#use-pasted")
    else:
        page.get_by_role("button", name=preset, exact=True).click()
    page.locator(handle).first.scroll_into_view_if_needed()
    x, y = find_middle(page, handle)
    page.evaluate(COUNT)
    # Chromium moves this finger in real time, whether or not the page keeps up.
    finger = {"x": x, "y": y, "xDistance": 90, "yDistance": -10, "speed": 90}
    session = page.context.new_cdp_session(page)
    session.send("Input.synthesizeScrollGesture", finger | {"gestureSourceType": "touch"})
    frames = np.unique(page.evaluate("drawn"))
    return 1000 * (len(frames) - 1) / np.ptp(frames)


with tempfile.TemporaryDirectory() as folder, launch_chromium() as browser:
    Explorer().save(path := Path(folder, "bowl.html"))
    print(f"The page takes {path.stat().st_size / 1000:.0f} KB, against a target of 150.\n")
    print("| Screen | Dragging | Frames a second | Target |\n|---|---|---|---|")
    for screen, options in SCREENS.items():
        page = browser.new_page(reduced_motion="reduce", has_touch=True, **options)
        page.goto(path.as_uri())
        for what, (preset, handle) in DRAGS.items():
            rate = max(measure_frame_rate(page, preset, handle) for _ in range(3))
            verdict = "" if rate >= TARGET else ", **missed**"
            print(f"| {screen} | {what} | {rate:.0f} | {TARGET}{verdict} |", flush=True)
        page.close()
