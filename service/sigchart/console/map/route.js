// A survey round's tasks as a numbered route.

import { useLayoutEffect } from "preact/hooks";
import { place } from "../format.js";
import { latLng } from "./geometry.js";
import { pin, text, useLayers, useMap } from "./layer.js";

// Each numbered stop is an element. A longer route shows the ones to come, and a line for the rest.
const MAX_NUMBERED = 300;

const isLeft = ({ state }) => state === "open" || state === "claimed";

/** Where it was visited, or else where it is planned. */
const spotOf = (task) => [task.visited_x ?? task.x, task.visited_y ?? task.y];

/** The way round the obstacles to each task that is left, from the one before it. */
const waysLeft = (tasks) =>
  tasks.flatMap((task, at) =>
    at && isLeft(task) ? [[spotOf(tasks[at - 1]), ...task.via, spotOf(task)].map(latLng)] : [],
  );

export function Route({ tasks, current }) {
  useLayers(() => {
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
        latLng(spotOf(task)),
        `stop ${mine ? "mine" : task.state}`,
        mine ? 32 : 22,
        task.order,
        options,
      ).bindTooltip(text(`Task ${task.order} (${state}): ${place(...spotOf(task))}`));
    };
    return [
      L.polyline(waysLeft(tasks), { className: "route", interactive: false }),
      ...numbered.map(stop),
    ];
  }, [tasks, current?.id]);

  const map = useMap();
  useLayoutEffect(() => {
    if (current) map.panInside(latLng([current.x, current.y]), { padding: [10, 10] });
  }, [current?.id]);
  return null;
}
