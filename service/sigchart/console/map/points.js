// Many points on one canvas. Leaflet moves it as a picture, and it is redrawn when the map rests.

import { useLayers } from "./layer.js";

// Past this many in view, points of one colour are written as pixels, which is much quicker.
const MAX_DISCS = 4000;

/** `_draw`, `_ctx` and `_bounds` are Leaflet's own: its renderer sizes and moves the canvas. */
class PointCanvas extends L.Canvas {
  constructor(position, colour, size) {
    super({ pane: "points", padding: 0.25 });
    Object.assign(this, { metres: Float64Array.from(position.flat()), colour, size });
  }

  _draw() {
    const context = this._ctx;
    const { width, height } = context.canvas;
    if (!width || !height) return;
    const density = width / this._bounds.getSize().x;
    const points = this.inView(density, width, height);
    const spacing = Math.sqrt((width * height) / points.count) / density;
    const radius = density * this.size * Math.min(Math.max(spacing / 14, 0.6), 3);
    context.save();
    context.resetTransform();
    if (points.count > MAX_DISCS && !Array.isArray(this.colour)) {
      stipple(context, points, Math.round(2 * radius), this.colour);
    } else {
      discs(context, points, radius, this.colour);
    }
    context.restore();
  }

  /** The first `count` of `x` and `y` are canvas pixels, and `row` says which points they are. */
  inView(density, width, height) {
    const { metres, _map: map } = this;
    const perMetre = map.options.crs.scale(map.getZoom());
    const corner = map.getPixelOrigin().add(this._bounds.min);
    const [x, y, row] = [Float32Array, Float32Array, Uint32Array].map(
      (Kind) => new Kind(metres.length / 2),
    );
    let count = 0;
    for (let at = 0; at < row.length; at++) {
      x[count] = density * (metres[2 * at] * perMetre - corner.x);
      y[count] = density * (-metres[2 * at + 1] * perMetre - corner.y);
      row[count] = at;
      if (x[count] >= 0 && x[count] < width && y[count] >= 0 && y[count] < height) count++;
    }
    return { x, y, row, count };
  }
}

function discs(context, { x, y, row, count }, radius, colour) {
  for (let at = 0; at < count; at++) {
    context.fillStyle = Array.isArray(colour) ? colour[row[at]] : colour;
    context.beginPath();
    context.arc(x[at], y[at], radius, 0, 2 * Math.PI);
    context.fill();
  }
}

/** Squares of `side` pixels go into a mask, which is then tinted. */
function stipple(context, { x, y, count }, side, colour) {
  const { width, height } = context.canvas;
  const mask = context.createImageData(width, height);
  const pixels = new Int32Array(mask.data.buffer);
  for (let at = 0; at < count; at++) {
    const left = Math.min(Math.max(Math.round(x[at] - side / 2), 0), width - side);
    const corner = Math.round(y[at] - side / 2) * width + left;
    for (let down = 0; down < side; down++) {
      for (let across = 0; across < side; across++) pixels[corner + down * width + across] = -1;
    }
  }
  context.putImageData(mask, 0, 0);
  context.globalCompositeOperation = "source-in";
  context.fillStyle = colour;
  context.fillRect(0, 0, width, height);
}

/** `position` is point x 2 metres. With `values` and their `scale`, each has its own colour. */
export function Points({ position, colour, values, scale, size = 1 }) {
  useLayers(
    () => [new PointCanvas(position, values?.map(scale.of) ?? colour, size)],
    [position, colour, values, scale?.high],
  );
  return null;
}
