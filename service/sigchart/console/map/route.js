// A survey round's tasks as a numbered route.

import { useLayoutEffect } from "preact/hooks";
import { place } from "../format.js";
import { latLng } from "./geometry.js";
import { pin, text, useLayers, useMap } from "./layer.js";

// Each numbered stop is an element. A longer route shows the ones to come, and a line for the rest.
const MAX_NUMBERED = 300;

export const isLeft = ({ state }) => state === "open" || state === "claimed";

export function Route({ tasks, current }) {
  useLayers(() => {
    const where = (task) => latLng([task.x, task.y]);
    const left = tasks.filter(isLeft);
    const next = Math.max(
      left.findIndex(({ id }) => id === current?.id),
      0,
    );
    const numbered = tasks.length > MAX_NUMBERED ? left.slice(next, next + MAX_NUMBERED) : tasks;
    const stop = (task) => {
      const mine = task.id === current?.id;
      const state =
        task.surveyor && task.state !== "open" ? `${task.state}, ${task.surveyor}` : task.state;
      const options = {
        zIndexOffset: mine ? 2000 : isLeft(task) ? 1000 : 0,
        bubblingMouseEvents: true,
      };
      return pin(
        where(task),
        `stop ${mine ? "mine" : task.state}`,
        mine ? 32 : 22,
        task.order,
        options,
      ).bindTooltip(text(`Task ${task.order} (${state}): ${place(task.x, task.y)}`));
    };
    return [
      L.polyline(left.map(where), { className: "route", interactive: false }),
      ...numbered.map(stop),
    ];
  }, [tasks, current?.id]);

  const map = useMap();
  useLayoutEffect(() => {
    if (current) map.panInside(latLng([current.x, current.y]), { padding: [10, 10] });
  }, [current?.id]);
  return null;
}

/** Where the surveyor really stands. */
export function Spot({ x, y }) {
  const options = { interactive: false, zIndexOffset: 3000 };
  useLayers(() => [pin(latLng([x, y]), "spot", 18, "", options)], [x, y]);
  return null;
}
