// Many frames at a glance, each with close-ups of its objects.

import { outbox } from "./outbox.js";
import { api, complain, element, imageOf } from "./page.js";

const CARDS = 12;
const MAX_CROPS = 20;

function svg(name, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}

export class Grid {
  #cards = new Map(); // by the frame's id: {frame, figure}
  #passed = new Set(); // frames that were shown already; unticked ones are left for the editor

  constructor(strip, open) {
    Object.assign(this, { strip, open });
    element("grid-accept").onclick = () => this.accept();
    element("grid-clear").onclick = () => this.#ticked().forEach((frame) => outbox.add(frame, { action: "clear" }));
  }

  async show(anew) {
    if (anew) this.#passed.clear();
    this.#cards.clear();
    const wanted = this.strip.ids.filter((id) => this.strip.states.get(id) === "proposed" && !this.#passed.has(id));
    const frames = await Promise.all(wanted.slice(0, CARDS).map((id) => api(`frames/${id}`)));
    const waiting = [...this.strip.states.values()].includes("waiting");
    const remark = waiting ? "More frames wait. “Label the rest” brings them here." : frames.length ? "" : "No proposals are left here.";
    element("cards").replaceChildren(...frames.map((frame) => this.#card(frame)), remark);
    element("cards").scrollTop = 0;
    element("grid-accept").disabled = element("grid-clear").disabled = !frames.length;
  }

  accept() {
    for (const id of this.#cards.keys()) this.#passed.add(id);
    for (const frame of this.#ticked()) outbox.add(frame, { action: "accept" });
    this.show(false).catch(complain);
  }

  #ticked() {
    return [...this.#cards.values()].filter(({ figure }) => figure.querySelector("input").checked).map(({ frame }) => frame);
  }

  #card(frame) {
    const figure = element("card").content.firstElementChild.cloneNode(true);
    const card = { frame, figure };
    this.#cards.set(frame.id, card);
    figure.querySelector("span").textContent = frame.name;
    figure.querySelector(".open").onclick = () => this.open(frame.id);
    figure.querySelector(".undo").onclick = () => outbox.add(card.frame, { action: "undo" });
    this.update(frame, {});
    return figure;
  }

  update(frame, edit) {
    const card = this.#cards.get(frame.id);
    if (!card) return;
    card.frame = frame;
    card.undoable = (card.undoable ?? 0) + ({ undo: -1, reject: 1, clear: 1 }[edit.action] ?? 0);
    card.figure.querySelector(".undo").hidden = card.undoable <= 0;
    const picture = () => svg("image", { href: imageOf(frame, 960), width: frame.width, height: frame.height, preserveAspectRatio: "none" });
    const outline = (object) => svg("path", { d: object.path, class: object.state });
    const rejecting = (shape, { index, box: [x1, y1, x2, y2] }) => {
      shape.onclick = () => {
        outbox.add(frame, { action: "reject", index, at: [(x1 + x2) / 2, (y1 + y2) / 2] });
        shape.remove();
      };
      return shape;
    };
    const crop = (object) => {
      const [x1, y1, x2, y2] = object.box;
      const side = 1.2 * Math.max(x2 - x1, y2 - y1, 24);
      const view = svg("svg", { viewBox: `${(x1 + x2 - side) / 2} ${(y1 + y2 - side) / 2} ${side} ${side}` });
      view.append(Object.assign(svg("title", {}), { textContent: object.flag }), picture(), outline(object));
      view.classList.toggle("flagged", Boolean(object.flag));
      return rejecting(view, object);
    };
    const whole = card.figure.querySelector(".whole");
    whole.setAttribute("viewBox", `0 0 ${frame.width} ${frame.height}`);
    whole.replaceChildren(picture(), ...frame.objects.map((object) => rejecting(outline(object), object)));
    const doubtful = frame.objects.toSorted((a, b) => Boolean(b.flag) - Boolean(a.flag) || a.score - b.score).slice(0, MAX_CROPS);
    card.figure.querySelector(".crops").replaceChildren(...doubtful.map(crop));
  }
}
