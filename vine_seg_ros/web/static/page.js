// What every part of the page uses: its elements, the server, and the notice.

export const element = (id) => document.getElementById(id);

/** An error response. Any other error means that the server could not be reached. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** GET, or with a body POST. */
export async function api(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${path}`, body && { ...post, body: JSON.stringify(body) });
  if (response.ok) return response.json();
  const reason = await response.json().catch(() => ({}));
  throw new Refusal(response.status, reason.error ?? `the server failed (${response.status})`);
}

export const imageOf = (frame, width = 0) =>
  `api/frames/${frame.id}/image?width=${width}&key=${frame.key ?? ""}`;

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Show a notice. It stays until it is dismissed, as it may say that work was not saved. */
export function notify(text) {
  element("notice").firstChild.textContent = text;
  element("notice").hidden = false;
}

export function complain(error) {
  notify(error instanceof Refusal ? error.message : "The server cannot be reached.");
}

element("notice").lastChild.onclick = () => (element("notice").hidden = true);
