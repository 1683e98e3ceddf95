// A value on every cell of the floor, drawn as one small image that the browser stretches.

import { quantity } from "../format.js";
import { box, latLngBounds } from "./geometry.js";
import { useLayers } from "./layer.js";

// Lets the floor plan show through, and keeps devices easy to see.
export const FIELD_OPACITY = 0.6;

/** A floor map from the API, with each cell's column and row counted from the top left. */
export function gridded({ position, values, unit, spacing_m }) {
  const [[left, bottom], [right, top]] = box(position);
  const cellOf = (x, y) => [(x - left) / spacing_m, (top - y) / spacing_m].map(Math.round);
  const cells = position.map(([x, y]) => cellOf(x, y));
  const byCell = new Map(cells.map((cell, at) => [String(cell), values[at]]));
  const half = spacing_m / 2;
  return {
    cells,
    values,
    size: cellOf(right, bottom).map((last) => last + 1),
    corners: [
      [left - half, bottom - half],
      [right + half, top + half],
    ],
    valueAt(x, y) {
      const value = byCell.get(String(cellOf(x, y)));
      return value !== undefined && quantity(value, unit, unit === "m" ? 2 : 1);
    },
  };
}

export function FieldLayer({ grid, scale }) {
  useLayers(() => {
    const [width, height] = grid.size;
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    const context = canvas.getContext("2d");
    grid.cells.forEach(([column, row], at) => {
      context.fillStyle = scale.of(grid.values[at]);
      context.fillRect(column, row, 1, 1);
    });
    // Despite its name, this overlay stretches any element.
    return [
      L.svgOverlay(canvas, latLngBounds(grid.corners), { pane: "field", opacity: FIELD_OPACITY }),
    ];
  }, [grid, scale]);
  return null;
}
