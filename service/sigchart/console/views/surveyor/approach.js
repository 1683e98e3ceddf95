// On the way to a task: whether it is still the surveyor's, the device is heard, and how far it is.

import { get, now, url } from "../../api.js";
import { ago, quantity } from "../../format.js";
import { html } from "../../html.js";
import { useLoad } from "../../loading.js";
import { Badge } from "../../parts/controls.js";

// A stop lasts about this long, so a device that is silent for longer may leave it without labels.
const SILENT_S = 10;

export function useApproach(site, { task, profile: { surveyor, client_id, device } }) {
  const path =
    url`v1/sites/${site.name}/tasks/${task.id}/approach?` +
    new URLSearchParams({ surveyor, client_id, device });
  async function read() {
    const approach = await get(path);
    const silent = approach.heard_at === null || now() - approach.heard_at > SILENT_S;
    return { ...approach, silent, age: ago(approach.heard_at) };
  }
  return useLoad(path, { everyS: 2, read }).data;
}

/** Why the task is no longer the surveyor's, or false while it is. */
export function whyLost(approach, surveyor) {
  if (!approach || approach.held) return false;
  const { state, order, round } = approach.task;
  if (state === "dropped") return `round ${round} has been finished`;
  const ended = state === "done" || state === "skipped";
  if (ended && approach.task.surveyor === surveyor) return `task ${order} is ${state} already`;
  if (state !== "open") return `task ${order} has been taken by someone else`;
  return `task ${order} has been freed, after ten idle minutes or by an administrator`;
}

export function Guidance({ device, approach }) {
  const { silent, heard_at, age, distance_m, origin } = approach ?? {};
  const silence = heard_at ? `was last heard ${age}` : "has not been heard";
  return html`<p class="guidance">
    ${
      approach &&
      html`<${Badge} tone=${silent ? "warn" : "good"}
        >${device} ${silent ? silence : "is heard"}<//
      >`
    }
    ${
      origin &&
      html`<span>
        <b>${quantity(distance_m, "m")}</b> ${origin === "device" ? "away" : "from your last stop"}
      </span>`
    }
  </p>`;
}
