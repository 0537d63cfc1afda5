// Where the frame lies in the canvas. Screen positions are CSS pixels, and frame positions image pixels.

const MAX_ZOOM = 64;

export class Viewport {
  scale = 1;
  x = 0;
  y = 0;
  fitted = true;
  #size = { width: 1, height: 1 };

  constructor(canvas) {
    this.canvas = canvas;
  }

  /** A new frame of the same size keeps the zoom, since the next trunk is often in the same place. */
  show({ width, height }) {
    const same = width === this.#size.width && height === this.#size.height;
    this.#size = { width, height };
    if (this.fitted || !same) this.fit();
  }

  fit() {
    const box = this.canvas.getBoundingClientRect();
    this.scale = Math.min(box.width / this.#size.width, box.height / this.#size.height) || 1;
    this.x = (box.width - this.#size.width * this.scale) / 2;
    this.y = (box.height - this.#size.height * this.scale) / 2;
    this.fitted = true;
  }

  toFrame({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    return [(clientX - box.left - this.x) / this.scale, (clientY - box.top - this.y) / this.scale];
  }

  contains([x, y]) {
    return x >= 0 && y >= 0 && x < this.#size.width && y < this.#size.height;
  }

  /** Some of the frame always stays in view. */
  pan(dx, dy) {
    const box = this.canvas.getBoundingClientRect();
    const clamped = (at, room, side) => Math.min(Math.max(at, 40 - side * this.scale), room - 40);
    this.x = clamped(this.x + dx, box.width, this.#size.width);
    this.y = clamped(this.y + dy, box.height, this.#size.height);
    this.fitted = false;
  }

  zoom(factor, pointer) {
    const [x, y] = this.toFrame(pointer);
    const minScale = 200 / Math.max(this.#size.width, this.#size.height);
    const scale = Math.min(Math.max(this.scale * factor, minScale), MAX_ZOOM);
    const change = this.scale - scale;
    this.scale = scale;
    this.pan(x * change, y * change);
  }

  /** Make the context draw in the frame's pixels, on a canvas with one pixel for each of the screen's. */
  apply(context) {
    const box = this.canvas.getBoundingClientRect();
    const [width, height] = [box.width, box.height].map((side) => Math.round(side * devicePixelRatio));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.scale(width / box.width, height / box.height);
    context.transform(this.scale, 0, 0, this.scale, this.x, this.y);
  }
}
