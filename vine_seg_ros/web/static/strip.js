// The row of frames. Only those in view exist as elements, so its length costs nothing.

import { api, element, imageOf } from "./page.js";

const STEP = 114; // CSS pixels from one frame to the next
const CAPTIONS = { waiting: "waiting", proposed: "? proposed", reviewed: "✓ reviewed" };

export class Strip {
  ids = [];
  states = new Map();
  #buttons = new Map();
  #current = null;

  constructor(open) {
    this.open = open;
    element("strip").onscroll = () => this.#fill();
    new ResizeObserver(() => this.#fill()).observe(element("strip"));
  }

  /** Load the order, the least confident first. Without `reorder`, frames keep their places, so that none moves under a finger. */
  async load(reorder) {
    const order = await api("order");
    const known = reorder ? new Map() : this.states;
    const all = Object.values(order).flat();
    this.ids = [...(reorder ? [] : this.ids), ...all.filter((id) => !known.has(id))];
    this.states = new Map();
    for (const [state, ids] of Object.entries(order)) for (const id of ids) this.states.set(id, state);
    element("strip").firstChild.style.width = `${this.ids.length * STEP + 6}px`;
    this.#fill();
  }

  mark(id, state) {
    this.states.set(id, state);
    this.#fill();
  }

  point(id) {
    this.#current = id;
    element("strip").scrollLeft = (this.ids.indexOf(id) - 2) * STEP;
    this.#fill();
  }

  beside(id, step) {
    return this.ids[this.ids.indexOf(id) + step];
  }

  /** The next frames that are not reviewed, wrapping around. */
  todoAfter(id, count) {
    const start = this.ids.indexOf(id);
    const found = [];
    for (let step = 1; step <= this.ids.length && found.length < count; step++) {
      const each = this.ids[(start + step) % this.ids.length];
      if (each !== id && this.states.get(each) !== "reviewed") found.push(each);
    }
    return found;
  }

  #fill() {
    const { scrollLeft, clientWidth, firstChild } = element("strip");
    const first = Math.floor(scrollLeft / STEP);
    const shown = this.ids.slice(first, Math.ceil((scrollLeft + clientWidth) / STEP) + 1);
    for (const [id, button] of this.#buttons) {
      if (!shown.includes(id) && this.#buttons.delete(id)) button.remove();
    }
    shown.forEach((id, place) => {
      if (!this.#buttons.has(id)) this.#buttons.set(id, firstChild.appendChild(this.#button(id)));
      const button = this.#buttons.get(id);
      button.style.left = `${(first + place) * STEP + 6}px`;
      button.dataset.state = this.states.get(id);
      button.lastChild.textContent = CAPTIONS[this.states.get(id)];
      button.setAttribute("aria-current", id === this.#current);
    });
  }

  #button(id) {
    const button = document.createElement("button");
    const image = Object.assign(new Image(), { alt: `Frame ${id}`, fetchPriority: "low", src: imageOf({ id }, 200) });
    button.append(image, document.createElement("span"));
    button.onclick = () => this.open(id);
    return button;
  }
}
