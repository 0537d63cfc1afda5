// Draws a frame with its objects. Each state has a pattern as well as a colour.

const style = getComputedStyle(document.documentElement);
const colourOf = (state) => style.getPropertyValue(`--${state}`);
const POSITIVE = 1;
const scratch = new OffscreenCanvas(1, 1).getContext("2d");
const outlines = new WeakMap();

function outline(object) {
  if (!outlines.has(object)) outlines.set(object, new Path2D(object.path));
  return outlines.get(object);
}

/** The smallest object under a point or, for a finger, within `tolerance` of it. */
export function objectAt(frame, [x, y], tolerance = 0) {
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
  const smallest = (hit) => frame.objects.filter(hit).sort((a, b) => area(a) - area(b))[0];
  scratch.lineWidth = 2 * tolerance;
  return (
    smallest((each) => scratch.isPointInPath(outline(each), x, y, "evenodd")) ??
    (tolerance ? smallest((each) => scratch.isPointInStroke(outline(each), x, y)) : undefined)
  );
}

function hatching(context, scale) {
  const tile = new OffscreenCanvas(8, 8).getContext("2d");
  tile.fillStyle = colourOf("proposed");
  tile.fillRect(0, 0, 8, 5);
  const pattern = context.createPattern(tile.canvas, "repeat");
  pattern.setTransform(new DOMMatrix().rotate(45).scale(1 / scale));
  return pattern;
}

function dot(context, [x, y, kind], pixel) {
  context.beginPath();
  context.arc(x, y, 4 * pixel, 0, 2 * Math.PI);
  Object.assign(context, { lineWidth: 1.5 * pixel, fillStyle: "#fff", strokeStyle: "#000" });
  if (kind !== POSITIVE) Object.assign(context, { fillStyle: "#000", strokeStyle: "#fff" });
  context.fill();
  context.stroke();
}

function drawObject(context, object, { pixel, opacity, hatch, selected, names }) {
  const path = outline(object);
  context.globalAlpha = object.boxOnly ? 0 : opacity;
  context.fillStyle = object.state === "proposed" ? hatch : colourOf(object.state);
  context.fill(path, "evenodd");
  context.globalAlpha = 1;
  context.strokeStyle = object.state === "reviewed" ? "#fff" : colourOf(object.state);
  context.lineWidth = 1.5 * pixel;
  context.setLineDash(object.state === "proposed" ? [6 * pixel, 3 * pixel] : []);
  context.stroke(path);
  context.setLineDash([]);

  const [x1, y1, x2, y2] = object.box;
  if (object === selected) {
    const margin = 6 * pixel;
    for (const [colour, width] of [["#000", 3], ["#fff", 1.5]]) {
      Object.assign(context, { strokeStyle: colour, lineWidth: width * pixel });
      context.strokeRect(x1 - margin, y1 - margin, x2 - x1 + 2 * margin, y2 - y1 + 2 * margin);
    }
  }
  if (names.size > 1) {
    Object.assign(context, { font: `${12 * pixel}px system-ui`, lineWidth: 3 * pixel, strokeStyle: "#000", fillStyle: "#fff" });
    const caption = [names.get(object.category) ?? "", x1, Math.max(y1 - 9 * pixel, 12 * pixel)];
    context.strokeText(...caption);
    context.fillText(...caption);
  }
  for (const click of object.clicks.filter(([, , kind]) => kind <= POSITIVE)) dot(context, click, pixel);
}

/** An edit that the server has not answered yet. */
function drawPending(context, { action, points, radius }, pixel) {
  if (action === "brush" || action === "erase") {
    const strokeStyle = action === "brush" ? colourOf("reviewed") : "#000";
    Object.assign(context, { strokeStyle, lineWidth: 2 * radius, lineCap: "round", globalAlpha: 0.6 });
    context.beginPath();
    for (const point of [points[0], ...points]) context.lineTo(...point);
    context.stroke();
    Object.assign(context, { lineCap: "butt", globalAlpha: 1 });
  } else if (action === "box") {
    const [[x1, y1], [x2, y2]] = [points[0], points.at(-1)];
    Object.assign(context, { strokeStyle: colourOf("clicked"), lineWidth: 2 * pixel });
    context.strokeRect(x1, y1, x2 - x1, y2 - y1);
  } else if (points) {
    dot(context, [...points[0], action === "trim" ? 0 : POSITIVE], pixel);
  }
}

export function draw(viewport, { image, frame, pending, brush, hidden, ...options }) {
  const context = viewport.canvas.getContext("2d");
  const pixel = 1 / viewport.scale;
  viewport.apply(context);
  Object.assign(context, { imageSmoothingEnabled: viewport.scale < 3, lineJoin: "round" });
  if (image) context.drawImage(image, 0, 0);
  if (hidden) return;
  const hatch = hatching(context, viewport.scale);
  for (const object of frame.objects) drawObject(context, object, { ...options, pixel, hatch });
  for (const edit of pending) drawPending(context, edit, pixel);
  if (brush) {
    context.beginPath();
    context.arc(...brush.centre, brush.radius, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: pixel });
    context.stroke();
  }
}
