// The class selector, for new objects and for the selected one.

import { api, complain, element } from "./page.js";

const NEW = "new";

export class Classes {
  #shown = "";

  /** `refresh` fetches the project's summary again. */
  constructor(editor, refresh) {
    this.editor = editor;
    element("category").onchange = ({ target }) => {
      target.blur();
      if (target.value !== NEW) return this.#choose(target.value === "" ? null : Number(target.value));
      target.value = editor.category ?? "";
      element("class-name").value = "";
      element("class-dialog").showModal();
    };
    element("class-dialog").onsubmit = async ({ submitter }) => {
      if (!submitter.value) return;
      try {
        const { id } = await api("classes", { name: element("class-name").value });
        await refresh();
        this.#choose(id);
      } catch (error) {
        complain(error);
      }
    };
  }

  show(classes) {
    if (this.#shown === (this.#shown = JSON.stringify(classes))) return;
    this.editor.names = new Map(classes);
    const options = classes.map(([id, name], place) => new Option(place < 9 ? `${place + 1} ${name}` : name, id));
    element("category").replaceChildren(new Option("auto", ""), ...options, new Option("New class…", NEW));
    element("category").value = this.editor.category ?? "";
  }

  /** Choose a class by its place in the list, from 1. */
  press(number) {
    const id = [...this.editor.names.keys()][number - 1];
    if (id !== undefined) this.#choose(id);
  }

  #choose(id) {
    element("category").value = id ?? "";
    this.editor.classify(id);
  }
}
