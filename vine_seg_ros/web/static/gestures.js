// Turns the mouse, a pen and fingers into taps, strokes, pans and zooms.

const MAX_TAP_MOVE = { mouse: 4, pen: 6, touch: 10 }; // CSS pixels that a tap may move
const MIDDLE_BUTTON = 1;

/** `editor` gets `tap`, `paint`, `endPainting`, `hover` and `redraw`, and says whether it is `painting`. */
export function listen(viewport, editor) {
  const { canvas } = viewport;
  const pointers = new Map();
  let gesture = null; // "tap", "paint" or "move"
  let start = null;

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    start = event;
    if (gesture === "paint") editor.endPainting(false); // that was the first finger of a pinch
    if (pointers.size > 1 || event.button === MIDDLE_BUTTON) gesture = "move";
    else gesture = editor.painting && event.button === 0 ? "paint" : "tap";
    if (gesture === "paint") editor.paint(viewport.toFrame(event));
  };

  canvas.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    editor.hover(event.pointerType === "touch" ? null : viewport.toFrame(event));
    if (!last) return;
    if (gesture === "tap" && distance(event, start) <= (MAX_TAP_MOVE[event.pointerType] ?? MAX_TAP_MOVE.mouse)) return;
    pointers.set(event.pointerId, event);
    if (gesture === "paint") return editor.paint(viewport.toFrame(event));
    gesture = "move";
    viewport.pan((event.clientX - last.clientX) / pointers.size, (event.clientY - last.clientY) / pointers.size);
    const other = [...pointers.values()].find((each) => each !== event);
    if (other) viewport.zoom(distance(event, other) / (distance(last, other) || 1), between(event, other));
    editor.redraw();
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (gesture === "paint") editor.endPainting(event.type === "pointerup");
    if (gesture === "tap" && event.type === "pointerup") editor.tap(viewport.toFrame(start), start);
    if (!pointers.size) gesture = null;
  };

  canvas.onpointerleave = () => editor.hover(null);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    viewport.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event);
    editor.redraw();
  };
}

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
const between = (a, b) => ({ clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2 });
