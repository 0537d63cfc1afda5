// Puts the parts together: which frame is open, the keys, and keeping up with the project.

import { Classes } from "./classes.js";
import { Editor } from "./editor.js";
import { Grid } from "./grid.js";
import { Jobs } from "./jobs.js";
import { outbox } from "./outbox.js";
import { api, complain, element, imageOf, notify, plural } from "./page.js";
import { Strip } from "./strip.js";

const POLL_MS = 1500;
const PREFETCHED = 2; // frames after the open one

export const editor = new Editor();
const strip = new Strip(open);
const grid = new Grid(strip, open);
const jobs = new Jobs(showSummary);
const classes = new Classes(editor, refresh);
let summary = null;
let wanted = null; // the frame that is open, or about to be
let gridVisits = 0; // a frame that arrives late must not take the person out of the grid
let pictures = new Map(); // of the open frame and the next ones, by id

function showView(name) {
  for (const each of ["editor", "grid", "empty"]) element(each).hidden = each !== name;
  element("show-grid").setAttribute("aria-pressed", name === "grid");
  element("show-grid").disabled = name === "empty";
}

function picture(id) {
  if (pictures.has(id)) return pictures.get(id);
  const image = Object.assign(new Image(), { src: imageOf({ id }) });
  return image.decode().then(() => image, () => null);
}

async function open(id) {
  if (id === undefined) return;
  wanted = id;
  const visits = gridVisits;
  try {
    const [frame, image] = await Promise.all([api(`frames/${id}`), picture(id)]);
    if (wanted !== id || gridVisits !== visits) return;
    if (!image) notify(`The image of ${frame.name} cannot be loaded.`);
    const next = strip.todoAfter(id, PREFETCHED);
    pictures = new Map(next.map((each) => [each, picture(each)]));
    history.replaceState(null, "", `#${id}`);
    showView("editor");
    strip.point(id);
    outbox.open(frame, next);
    editor.show(frame, image);
  } catch (error) {
    wanted = editor.frame?.id;
    complain(error);
  }
}

function accept() {
  const { frame } = editor;
  // A frame cannot be accepted before it and its proposals are on the screen.
  if (wanted !== frame?.id || (frame.state === "waiting" && outbox.opening(frame.id) && summary.model.state !== "unavailable")) return;
  editor.edit("accept");
  const [next] = strip.todoAfter(frame.id, 1);
  if (next === undefined) notify("That was the last frame. Export the labels, or collect more frames.");
  open(next);
}

function toggleGrid() {
  if (!element("grid").hidden) return open(wanted);
  gridVisits += 1;
  showView("grid");
  strip.load(true).then(() => grid.show(true)).catch(complain);
}

async function showSummary(fresh) {
  const before = summary;
  summary = fresh;
  const { counts, model, job, folder } = fresh;
  const total = counts.waiting + counts.proposed + counts.reviewed;
  element("project").textContent = document.title = fresh.name;
  element("counts").textContent = `${counts.reviewed} of ${plural(total, "frame")} done, ${plural(counts.clicks_saved, "click")} saved`;
  editor.remark = { loading: "Loading the model…", unavailable: `Clicks will get no masks: ${model.error}` }[model.state] ?? "";
  editor.taught = fresh.taught;
  editor.redraw();
  jobs.show(fresh);
  classes.show(fresh.classes);
  if (!total) {
    const quoted = /^[\w./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
    element("how-to-collect").textContent = `vine-seg collect my_bag --project ${quoted} --count 50`;
    element("how-to-import").textContent = `vine-seg import my_labels --project ${quoted}`;
    return showView("empty");
  }
  const labelled = job.job.startsWith("label") && job.state === "done" && before?.job.state === "running";
  if (labelled || JSON.stringify(counts) !== JSON.stringify(before?.counts)) await strip.load(labelled);
  if (wanted === null) {
    const asked = Number(location.hash.slice(1));
    await open(strip.states.has(asked) ? asked : strip.ids[0]);
  } else if (labelled && !element("grid").hidden) {
    await grid.show(true);
  } else if (labelled && !outbox.pending(wanted).length) {
    await open(wanted);
  }
}

function refresh() {
  return api("project").then(showSummary);
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    if (!summary) complain(error); // later, the outbox says when a lost connection matters
  }
  setTimeout(poll, POLL_MS);
}

outbox.addEventListener("frame", ({ detail: { frame, edit } }) => {
  strip.mark(frame.id, frame.state);
  grid.update(frame, edit);
  if (frame.id === editor.frame?.id) editor.update(frame, edit);
  if (edit.action === "accept" && !outbox.pending().length) refresh().catch(() => {});
});

function resizeBrush(factor) {
  element("radius").value = element("radius").value * factor + Math.sign(factor - 1);
  editor.redraw();
}

function hideMasks(hidden) {
  editor.hidden = hidden;
  editor.redraw();
}

const EVERYWHERE = { g: toggleGrid, "?": () => element("help").showModal() };
const IN_GRID = { ...EVERYWHERE, enter: () => grid.accept() };
const IN_EDITOR = {
  ...EVERYWHERE,
  enter: accept,
  arrowleft: () => open(strip.beside(wanted, -1)),
  arrowright: () => open(strip.beside(wanted, 1)),
  escape: () => editor.select(null),
  x: () => editor.reject(),
  delete: () => editor.reject(),
  backspace: () => editor.reject(),
  c: () => editor.choose("add"),
  d: () => editor.choose("box"),
  b: () => editor.choose("brush"),
  e: () => editor.choose("erase"),
  z: (event) => editor.edit(event.shiftKey ? "redo" : "undo"),
  y: () => editor.edit("redo"),
  f: () => element("fit").click(),
  h: () => hideMasks(true),
  "[": () => resizeBrush(0.8),
  "]": () => resizeBrush(1.25),
  ...Object.fromEntries([..."123456789"].map((digit) => [digit, () => classes.press(digit)])),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const browserShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !"zy[]".includes(key);
  const action = (element("editor").hidden ? (element("grid").hidden ? {} : IN_GRID) : IN_EDITOR)[key];
  if (!action || browserShortcut || document.querySelector("dialog[open]")) return;
  if (key === "enter" && event.target.matches("button:focus-visible")) return; // reached by Tab
  event.preventDefault();
  if (!(event.repeat && key === "enter")) action(event); // a held key must not accept frames unseen
});
addEventListener("keyup", ({ key }) => key.toLowerCase() === "h" && hideMasks(false));
// A clicked button gives up the focus, so that Enter goes on accepting.
addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());

element("accept").onclick = accept;
element("previous").onclick = IN_EDITOR.arrowleft;
element("next").onclick = IN_EDITOR.arrowright;
element("show-grid").onclick = toggleGrid;
element("show-help").onclick = EVERYWHERE["?"];
outbox.send();
poll();
