// The labels of one place, as they are corrected, retracted or restored.

import { useLayoutEffect, useState } from "preact/hooks";
import { call, url } from "../../api.js";
import { counted, when } from "../../format.js";
import { html } from "../../html.js";
import { useLoad } from "../../loading.js";
import { FloorField } from "../../map/floors.js";
import { latLng } from "../../map/geometry.js";
import { useMap } from "../../map/layer.js";
import { Handle, usePick } from "../../map/picking.js";
import { Check } from "../../parts/controls.js";
import { Coordinates } from "../../parts/coordinates.js";
import { DraftForm } from "./draft.js";
import { around, changeLabels, findLabels, maker } from "./label_places.js";

const SAME_PLACE_M = 1e-6;

/** `labels` is a place of `byPlace`. */
export function LabelForm({ site, labels, onClose }) {
  const { x, y, source, round, device, created_at, retracted_at } = labels;
  const map = useMap();
  const [point, setPoint] = useState([x, y]);
  const [floor, setFloor] = useState(labels.floor);
  const [whole, setWhole] = useState(false);
  usePick(setPoint);
  useLayoutEffect(() => void map.panInside(latLng([x, y]), { padding: [40, 40] }), []);

  // Review may doubt only some of a stop's labels, although its spot is wrong for all.
  const here = {
    floor: labels.floor,
    source,
    ...(round && { round }),
    ...around([x, y], SAME_PLACE_M),
  };
  const all =
    useLoad(!retracted_at && "here", { read: () => findLabels(site, here) }).data?.labels ?? [];
  const rest = all
    .map(({ measurement }) => measurement)
    .filter((id) => !labels.measurements.includes(id));
  const measurements = [...labels.measurements, ...(whole ? rest : [])];

  const path = url`v1/sites/${site.name}/labels`;
  async function correct() {
    const [x, y] = point.map(Number);
    // A retracted label starts afresh, so it is told again who made it, and how exactly.
    const kept = { source, chosen: labels.chosen };
    if (retracted_at) kept.accuracy_m = labels.accuracy_m;
    await call("POST", path, {
      labels: measurements.map((measurement) => ({ measurement, x, y, floor, ...kept })),
    });
    return `Corrected ${counted(measurements.length, "label")}.`;
  }
  const [title, step] = retracted_at ? ["Restore", "restore"] : ["Retract", "retract"];
  const moved = String([...point.map(Number), floor]) !== String([x, y, labels.floor]);

  return html`<${DraftForm}
    title=${counted(measurements.length, retracted_at ? "retracted label" : "label")}
    save=${moved && correct}
    saveTitle="Correct"
    others=${[{ title, work: () => changeLabels(site, step, { measurements }) }]}
    onClose=${onClose}
  >
    <p>By ${maker(labels)}, on ${when(created_at)}${device && `, with ${device}`}.</p>
    ${
      rest.length > 0 &&
      html`<${Check}
        label="With the ${counted(rest.length, "other label")} here"
        checked=${whole}
        onChange=${({ target }) => setWhole(target.checked)}
      />`
    }
    <small>If you know the right place, click it on the map, drag the pin, or type it.</small>
    <${Coordinates} value=${point} onChange=${setPoint} />
    <${FloorField} site=${site} value=${floor} onChange=${setFloor} />
    <${Handle} at=${point} onMove=${setPoint} />
  <//>`;
}
