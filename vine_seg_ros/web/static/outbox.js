// Edits on their way to the server. They are sent in order, and kept until each is saved or refused.

import { Refusal, api, element, notify, plural } from "./page.js";

const STORAGE = "unsaved edits";
const RETRY_MS = 1000;
const UNAUTHORISED = 401;
const REORDERING = ["open", "add", "box", "undo", "redo"]; // after these, indices change, so an object is found by a point on it

/** Dispatches "frame" with each frame that the server returns. */
class Outbox extends EventTarget {
  #edits = JSON.parse(sessionStorage.getItem(STORAGE) ?? "[]");
  #sending = false;
  #problem = "";

  /** `selection` tells which edits are for the same object, whatever its index becomes. */
  add(frame, edit) {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.#edits.push({ ...edit, id, frame: frame.id, key: frame.key, revision: frame.revision });
    this.send();
  }

  /** Ask for a frame's proposals. The request is queued, since edits made meanwhile build on them. */
  open(frame, next) {
    this.#edits = this.#edits.filter((each, at) => at === 0 || each.action !== "open" || this.pending(each.frame).length);
    this.add(frame, { action: "open", next, waiting: frame.state === "waiting" });
  }

  pending(frame) {
    return this.#edits.filter((each) => each.action !== "open" && (frame ?? each.frame) === each.frame);
  }

  opening(frame) {
    return this.#edits.some((each) => each.action === "open" && each.frame === frame);
  }

  async send() {
    this.#persist();
    if (this.#sending) return;
    this.#sending = true;
    while (this.#edits.length) {
      const edit = this.#edits[0];
      try {
        const route = edit.action === "open" ? "open" : "edits";
        this.#saved(edit, await api(`frames/${edit.frame}/${route}`, edit));
      } catch (error) {
        if (error instanceof Refusal && error.status !== UNAUTHORISED) {
          await this.#refused(edit, error);
        } else {
          this.#problem = error instanceof Refusal ? error.message : "no connection";
          this.#persist();
          await new Promise((resume) => setTimeout(resume, RETRY_MS));
        }
      }
    }
    this.#sending = false;
  }

  #saved(edit, frame) {
    this.#edits.shift();
    this.#problem = "";
    if (frame.warning) notify(frame.warning);
    // Opening a frame can add masks, which changes its revision. Queued edits go on from the new one,
    // except an accept, which would approve masks that the person has not seen.
    const opened = edit.action === "open";
    const byModel = edit.waiting || frame.objects.every((each) => each.state === "proposed");
    const builds = !opened || (frame.state === "proposed" && byModel);
    for (const later of this.#edits.filter((each) => each.frame === frame.id && builds)) {
      if (opened && later.action === "accept") continue;
      later.revision = frame.revision;
      if (later.selection && later.selection === edit.selection) later.index = frame.selected;
      else if (REORDERING.includes(edit.action) && frame.revision !== edit.revision) later.index = null;
    }
    this.#persist();
    this.dispatchEvent(new CustomEvent("frame", { detail: { frame, edit } }));
  }

  /** Drop a refused edit, and the frame's later edits, which built on it. */
  async #refused(edit, error) {
    const lost = this.pending(edit.frame).length;
    this.#edits = this.#edits.filter((each) => each.frame !== edit.frame);
    this.#problem = "";
    this.#persist();
    notify(lost ? `${plural(lost, "edit")} not saved: ${error.message}.` : error.message);
    const frame = await api(`frames/${edit.frame}`).catch(() => null);
    if (frame) this.dispatchEvent(new CustomEvent("frame", { detail: { frame, edit: {} } }));
  }

  #persist() {
    sessionStorage.setItem(STORAGE, JSON.stringify(this.#edits));
    const count = this.pending().length;
    const waiting = count ? `${plural(count, "edit")} not saved yet` : "All saved";
    element("saving").textContent = this.#problem ? `${waiting}: ${this.#problem}` : count ? "Saving…" : waiting;
    element("saving").classList.toggle("trouble", Boolean(this.#problem));
  }
}

export const outbox = new Outbox();

// A reload keeps the edits, but a closed tab would not.
addEventListener("beforeunload", (event) => outbox.pending().length && event.preventDefault());
