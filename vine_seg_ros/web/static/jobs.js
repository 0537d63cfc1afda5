// Teach, label the rest and export: their buttons, and the bar with their progress.

import { api, complain, element } from "./page.js";

const TITLES = { teach: "Teaching", label: "Labelling", export: "Exporting" };
const NEXT = { teach: ". Next: “Label the rest”.", label: ". Check them one by one, or in the grid." };

export class Jobs {
  #dismissed = sessionStorage.getItem("dismissed job");
  #job = {};
  #pace = null; // when progress was first seen, and how much

  /** `refreshed` gets the project's summary after each request. */
  constructor(refreshed) {
    const post = (path, body) => api(path, body).then(refreshed, complain);
    element("teach").onclick = () => post("job", { name: "teach" });
    element("label").onclick = () => post("job", { name: "label" });
    element("job-cancel").onclick = () => post("job/cancel", {});
    element("job-dismiss").onclick = () => {
      sessionStorage.setItem("dismissed job", (this.#dismissed = this.#job.job));
      element("job").hidden = true;
    };
    element("export").onclick = () => element("export-dialog").showModal();
    element("export-dialog").onsubmit = ({ submitter }) => {
      const settings = { format: element("format").value, include_proposed: element("include-proposed").checked };
      if (submitter.value) post("job", { name: "export", ...settings });
    };
  }

  show({ job, formats, counts }) {
    if (!element("format").length) element("format").append(...formats.map((each) => new Option(each)));
    if (job.job !== this.#job.job) this.#pace = null;
    this.#job = job;
    const running = job.state === "running";
    const unreviewed = counts.waiting + counts.proposed;
    element("teach").disabled = running || !counts.reviewed;
    element("label").disabled = running || !unreviewed;
    element("export").disabled = running || !(counts.reviewed + counts.proposed);
    element("job").hidden = !job.job || job.job === this.#dismissed;
    element("job-progress").hidden = element("job-cancel").hidden = !running;
    element("job-dismiss").hidden = running;
    if (job.total) Object.assign(element("job-progress"), { max: job.total, value: job.done });
    else element("job-progress").removeAttribute("value");
    element("job-text").textContent = this.#text(job);
  }

  #text({ job, state, done, total, remark, error }) {
    const [name] = job.split("-");
    if (state === "done") return remark + (remark.startsWith("No ") ? "" : (NEXT[name] ?? ""));
    if (state === "failed") return `${TITLES[name]} failed: ${error}`;
    if (state === "cancelled") return `${TITLES[name]} was cancelled.${name in NEXT ? " Starting it again resumes it." : ""}`;
    if (!done) return `${TITLES[name]}…`;
    this.#pace ??= { time: Date.now(), done };
    const minutes = (((Date.now() - this.#pace.time) / (done - this.#pace.done)) * (total - done)) / 60000;
    return `${TITLES[name]}: ${done} of ${total}${minutes > 1 && minutes < Infinity ? `, about ${Math.round(minutes)} min left` : ""}`;
  }
}
