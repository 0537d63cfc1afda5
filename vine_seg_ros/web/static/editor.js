// One frame on the canvas: the tools, the selection, and the edits that they make.
// Each edit's action names a tool in labelling/editing/tools.py.

import { draw, objectAt } from "./drawing.js";
import { listen } from "./gestures.js";
import { outbox } from "./outbox.js";
import { element } from "./page.js";
import { Viewport } from "./viewport.js";

const DRAGGED_TOOLS = ["box", "brush", "erase"]; // the others are tapped
const RIGHT_BUTTON = 2;
const LATE_MS = 80; // after this, a click without an answer is drawn as pending
const TAP_TOLERANCE = { touch: 14, pen: 6, mouse: 3 }; // CSS pixels by which a tap may miss a thin trunk
const HINTS = {
  box: "Drag a tight box round an object.",
  grow: "Tap what the selected object lacks.",
  trim: "Tap what does not belong to the object.",
  reject: "Tap an object to reject it.",
  erase: "Select an object, or start on one.",
};

export class Editor {
  frame = null;
  viewport = new Viewport(element("canvas"));
  names = new Map();
  category = null; // of new objects; null leaves it to the labeller
  hidden = false;
  taught = false;
  remark = ""; // the model's state, shown in place of a hint
  #image = null;
  #tool = "add";
  #selection = null; // {token, index, at}: the index is unknown while an edit is on its way
  #pointer = null;
  #stroke = null;
  #drawing = false;

  constructor() {
    listen(this.viewport, this);
    new ResizeObserver(() => {
      if (this.viewport.fitted) this.viewport.fit();
      this.redraw();
    }).observe(element("canvas"));
    for (const button of element("tools").querySelectorAll("[data-tool]")) {
      button.onclick = () => this.choose(button.dataset.tool);
    }
    element("opacity").oninput = element("radius").oninput = () => this.redraw();
    element("partial").onchange = ({ target }) => this.edit(target.checked ? "partial" : "whole");
    element("undo").onclick = () => this.edit("undo");
    element("redo").onclick = () => this.edit("redo");
    element("fit").onclick = () => {
      this.viewport.fit();
      this.redraw();
    };
    this.choose("add");
  }

  get painting() {
    return DRAGGED_TOOLS.includes(this.#tool);
  }

  get selected() {
    return this.frame?.objects.find((each) => each.index === this.#selection?.index);
  }

  show(frame, image) {
    [this.#image, this.#selection, this.#stroke] = [image, null, null];
    this.viewport.show(frame);
    this.update(frame, {});
  }

  /** Show the frame as the server has it after an edit, and find the selected object in it. */
  update(frame, edit) {
    const changed = frame.revision !== this.frame?.revision;
    this.frame = frame;
    if (this.#selection?.token === edit.selection && this.#selection) this.#selection.index = frame.selected;
    else if (changed && this.#selection) this.#selection.index = objectAt(frame, this.#selection.at)?.index;
    if (!this.selected && !outbox.pending(frame.id).length) this.#selection = null;
    element("frame-name").textContent = element("frame-name").title = frame.name;
    element("partial").checked = frame.partial;
    this.#draw();
  }

  choose(tool) {
    this.#tool = tool;
    for (const button of element("tools").querySelectorAll("[data-tool]")) {
      button.setAttribute("aria-pressed", button.dataset.tool === tool);
    }
    this.redraw();
  }

  select(at, object) {
    this.#selection = at && { token: Math.random(), at, index: object?.index };
    this.redraw();
  }

  edit(action, more = {}) {
    if (this.frame) outbox.add(this.frame, { action, ...more });
    this.redraw();
  }

  #editSelected(action, more = {}) {
    const { token, index, at } = this.#selection;
    this.edit(action, { selection: token, index, at, ...more });
  }

  classify(category) {
    this.category = category;
    if (this.#selection && category !== null) this.#editSelected("classify", { category });
  }

  /** Reject the object under the pointer, or else the selected one. */
  reject() {
    const object = this.#pointer && this.frame && objectAt(this.frame, this.#pointer, TAP_TOLERANCE.mouse / this.viewport.scale);
    if (object && object !== this.selected) this.select(this.#pointer, object);
    if (!this.#selection) return this.choose("reject");
    this.#editSelected("reject");
    this.select(null);
  }

  tap(point, event) {
    if (!this.frame || !this.viewport.contains(point)) return this.select(null);
    const tool = event.shiftKey ? "grow" : event.altKey || event.button === RIGHT_BUTTON ? "trim" : this.#tool;
    const tolerance = tool === "add" ? 0 : (TAP_TOLERANCE[event.pointerType] ?? 0) / this.viewport.scale;
    const object = objectAt(this.frame, point, tolerance);
    if (tool === "grow" && this.#selection) return this.#editSelected("grow", { points: [point] });
    if (tool === "trim" || tool === "reject") {
      if (object && object !== this.selected) this.select(point, object);
      if (object || (tool === "trim" && this.#selection)) this.#editSelected(tool, { points: [point] });
      return;
    }
    if (object && object !== this.selected) return this.select(point, object);
    this.#awaitModel();
    this.select(point);
    this.#editSelected("add", { points: [point], category: this.category });
  }

  paint(point) {
    if (!this.frame) return;
    this.#stroke ??= { action: this.#tool, points: [], radius: this.#radius, category: this.category };
    this.#stroke.points.push(point);
    this.redraw();
  }

  endPainting(keep) {
    const stroke = this.#stroke;
    this.#stroke = null;
    this.redraw();
    if (!keep || !stroke) return;
    const [first, last] = [stroke.points[0], stroke.points.at(-1)];
    if (stroke.action === "box") {
      if (Math.min(...first.map((value, axis) => Math.abs(value - last[axis]))) < 2) return this.tap(first, {});
      this.select(first);
      return this.#editSelected("box", { ...stroke, points: [first, last] });
    }
    const object = objectAt(this.frame, first, stroke.radius);
    if (object && object !== this.selected && (!this.#selection || stroke.action === "erase")) this.select(first, object);
    if (this.#selection) return this.#editSelected(stroke.action, stroke);
    if (stroke.action === "erase") return;
    this.select(first);
    this.#editSelected("brush", { ...stroke, at: null });
  }

  hover(point) {
    this.#pointer = point;
    if (this.painting) this.redraw();
  }

  get #radius() {
    return Math.max(element("radius").value / this.viewport.scale, 0.5);
  }

  /** Repainting the canvas would slow the model, so a click is marked as pending only if its mask is late. */
  #awaitModel() {
    this.#drawing = true;
    setTimeout(() => {
      this.#drawing = false;
      this.redraw();
    }, LATE_MS);
  }

  redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.#draw();
    });
  }

  #draw() {
    const { frame } = this;
    if (!frame || element("editor").hidden) return;
    const pending = outbox.pending(frame.id);
    draw(this.viewport, {
      frame,
      image: this.#image,
      selected: this.selected,
      names: this.names,
      hidden: this.hidden,
      opacity: element("opacity").value / 100,
      pending: this.#stroke ? [...pending, this.#stroke] : pending,
      brush: this.painting && this.#tool !== "box" && this.#pointer && { centre: this.#pointer, radius: this.#radius },
    });
    element("undo").disabled = !frame.canUndo && !pending.length;
    element("redo").disabled = !frame.canRedo && !pending.length;
    element("hint").textContent = this.remark || this.#hint();
  }

  #hint() {
    if (this.frame.state === "waiting" && outbox.opening(this.frame.id)) return "Finding objects…";
    if (this.#tool === "brush") return this.#selection ? "" : "Paint a new object, or start on one to add to it.";
    if (this.#tool === "grow" && !this.#selection) return "Tap an object to select it.";
    if (this.#tool === "erase" && this.#selection) return "";
    if (this.#tool === "add" && this.selected?.state === "clicked" && !this.taught) {
      return "Not what you meant? Undo, and drag a Box. Clicks get good once you Teach.";
    }
    return HINTS[this.#tool] ?? (this.frame.objects.length ? "" : "Click each object, or accept that there is none.");
  }
}
