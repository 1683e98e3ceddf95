// The task that a surveyor holds: where it is, and standing there, correcting it or skipping it.

import { useState } from "preact/hooks";
import { place } from "../../format.js";
import { html } from "../../html.js";
import { useAction } from "../../loading.js";
import { floorName, useFloor } from "../../map/floors.js";
import { rounded } from "../../map/geometry.js";
import { Handle, usePick } from "../../map/picking.js";
import { ActionButton, Failure, Progress } from "../../parts/controls.js";
import { Coordinates } from "../../parts/coordinates.js";
import { Guidance, useApproach, whyLost } from "./approach.js";
import { Countdown } from "./countdown.js";
import { useStop } from "./stop.js";

/** `children` are offered only between stops. */
export function Task({ site, walk, children }) {
  const { task } = walk;
  const [approach, skipping] = [useApproach(site, walk), useAction()];
  const stop = useStop(walk, !skipping.busy && whyLost(approach, walk.profile.surveyor));
  const [corrected, correct] = useState(null);
  const spot = (corrected ?? [task.x, task.y]).map(Number);
  const inView = useFloor(site).number === task.floor;
  // What is saved must be the spot that is shown, so it is fixed once a stop begins.
  const move = corrected && inView && stop.phase === "walking" && correct;
  usePick(move);

  const floor = floorName(site, task.floor);
  const target = html`<p class="target">${floor && html`${floor}<br />`}${place(...spot)}</p>`;
  const guidance = html`<${Guidance} device=${walk.profile.device} approach=${approach} />`;
  function arrive(event) {
    event.preventDefault();
    stop.arrive(spot);
  }
  const phases = {
    walking: html`<form class="stack" onSubmit=${arrive}>
      ${
        corrected &&
        html`<p>Tap the map where you stand, or type it.</p>
          <${Coordinates} value=${corrected} onChange=${correct} />`
      }
      <button class="primary large" disabled=${skipping.busy}>I am here</button>
      <div class="row even">
        <button type="button" onClick=${() => correct(corrected ? null : rounded(spot))}>
          ${corrected ? "Use the planned spot" : "Correct the spot"}
        </button>
        <${ActionButton}
          action=${skipping}
          work=${() => walk.end("skip")}
          ask="Skip task ${task.order}? Its position will not be suggested again."
        >
          Skip
        <//>
      </div>
      <${Failure} error=${skipping.error} />${children}
    </form>`,
    arriving: html`<${Progress} label="Stand still" />`,
    standing: html`<${Countdown}
      seconds=${stop.seconds}
      onEnd=${stop.save}
      onCancel=${stop.cancel}
    />`,
    saving: html`<${Progress} label="Saving. You may walk on." />`,
    unsaved: html`<div class="row even">
      <button type="button" class="primary" onClick=${stop.save}>Save again</button>
      <button type="button" onClick=${() => stop.cancel("you discarded that stop")}>Discard</button>
    </div>`,
  };
  return html`${!(corrected && stop.phase === "walking") && target}${guidance}${phases[stop.phase]}
  ${corrected && inView && html`<${Handle} at=${corrected} onMove=${move} />`}`;
}
