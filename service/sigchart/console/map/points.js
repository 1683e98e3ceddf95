// Many points on one canvas. Leaflet moves it as a picture, and it is redrawn when the map rests.

import { useLayers } from "./layer.js";

// Past this many in view, points are squares, which are several times quicker to draw.
const MAX_ROUND = 5000;

class PointCanvas extends L.Canvas {
  constructor(position, colourOf, size) {
    super({ pane: "points", padding: 0.25 });
    Object.assign(this, { position, colourOf, size });
  }

  _draw() {
    const { _ctx: context, _map: map, position, colourOf } = this;
    const { min, max } = this._bounds;
    const perMetre = map.options.crs.scale(map.getZoom());
    const origin = map.getPixelOrigin();
    const pixelX = (at) => position[at][0] * perMetre - origin.x;
    const pixelY = (at) => -position[at][1] * perMetre - origin.y;
    const visible = [];
    for (let at = 0; at < position.length; at++) {
      const x = pixelX(at);
      const y = pixelY(at);
      if (x >= min.x && x <= max.x && y >= min.y && y <= max.y) visible.push(at);
    }
    const spacing = Math.sqrt(((max.x - min.x) * (max.y - min.y)) / visible.length);
    const radius = this.size * Math.min(Math.max(spacing / 14, 0.6), 3);
    let colour;
    for (const at of visible) {
      if (colourOf(at) !== colour) context.fillStyle = colour = colourOf(at);
      if (visible.length > MAX_ROUND) {
        context.fillRect(pixelX(at) - radius, pixelY(at) - radius, 2 * radius, 2 * radius);
      } else {
        context.beginPath();
        context.arc(pixelX(at), pixelY(at), radius, 0, 2 * Math.PI);
        context.fill();
      }
    }
  }
}

/** `position` is point x 2 metres. With `values` and their `scale`, each has its own colour. */
export function Points({ position, colour, values, scale, size = 1 }) {
  useLayers(() => {
    const colours = values?.map(scale.of);
    return [new PointCanvas(position, (at) => colours?.[at] ?? colour, size)];
  }, [position, colour, values, scale?.high]);
  return null;
}
