// Floor: where the devices are now, over what the active model knows of the site.

import { useMemo } from "preact/hooks";
import { url } from "../api.js";
import { ERROR_RAMP, LABEL_COLOUR, quantile, scale, SIGNAL_RAMP } from "../colours.js";
import { count, counted, metres } from "../format.js";
import { html } from "../html.js";
import { useLoad } from "../loading.js";
import { Devices, useOnFloor } from "../map/devices.js";
import { FIELD_OPACITY, FieldLayer, gridded } from "../map/field.js";
import { FloorMap } from "../map/floor_map.js";
import { useFloor } from "../map/floors.js";
import { Key, Ramp } from "../map/legend.js";
import { TRAIL_S, useDevices } from "../map/live_devices.js";
import { usePlan } from "../map/plan.js";
import { Points } from "../map/points.js";
import { Card, Check, Failure, Field, Figures, Loading } from "../parts/controls.js";
import { Trust } from "../parts/trust.js";
import { useChoices } from "../session.js";
import { ChangeLayer, Changes, useChanges } from "./changes.js";
import { DeviceList } from "./device_list.js";

const SHOWN_AT_FIRST = {
  ellipses: true,
  trails: true,
  plan: true,
  names: matchMedia("(min-width: 761px)").matches,
  field: "none",
  station: null,
};
const FIELDS = {
  error: { title: "Expected error", ramp: ERROR_RAMP },
  radio: { title: "Path gain", ramp: SIGNAL_RAMP },
};

export function Floor({ site, may }) {
  const floor = useFloor(site);
  const plan = usePlan(site, floor);
  const version = site.active_model;
  const model = useLoad(version && url`v1/sites/${site.name}/models/${version}`).data;
  // Until there is a model, the labels are all that there is to see.
  const [shown, show] = useChoices({ ...SHOWN_AT_FIRST, labels: !version });
  const [{ device: selected }, choose] = useChoices({ device: null });
  const select = (device) => choose({ device });

  const tracked = useDevices(site);
  const devices = useOnFloor(tracked.data?.devices, floor, selected);
  const labelsPath = url`v1/sites/${site.name}/label-positions?floor=${floor.number}`;
  const labels = useLoad((shown.labels || !floor.outline) && labelsPath, {
    // A busy site's labels are read again only once they have grown by about a hundredth.
    revision: Math.round(100 * Math.log(site.labels + 1)),
  });
  const field = useField(site, floor, model, shown);
  const changes = useChanges(site);

  const legend = html`<${Key} mark="station">Station<//>
    <${Key} mark="device">Device<//>
    ${devices.some((fix) => !fix.live) && html`<${Key} mark="lost">Lost or off survey<//>`}
    ${shown.ellipses && html`<${Key} mark="ellipse">90% ellipse<//>`}
    ${shown.trails && html`<${Key} mark="trail">Last ${TRAIL_S} s<//>`}
    ${floor.obstacles.length > 0 && html`<${Key} mark="obstacle">Obstacle<//>`}
    ${shown.labels && labels.data && html`<${Key} mark="label">${labelCount(site, labels.data)}<//>`}
    ${changes.shown.some(({ state }) => state === "open") && html`<${Key} mark="changed">Changed<//>`}
    ${changes.shown.some(({ state }) => state !== "open") && html`<${Key} mark="changed repaired">Repaired<//>`}
    ${field.grid && html`<${Ramp} ...${field} opacity=${FIELD_OPACITY} />`}`;

  return html`<div class="split">
    <${FloorMap}
      site=${site}
      label="Floor"
      around=${labels.data?.position}
      legend=${legend}
      showPlan=${shown.plan}
      showNames=${shown.names}
      valueAt=${field.grid?.valueAt}
    >
      ${field.grid && html`<${FieldLayer} grid=${field.grid} scale=${field.scale} />`}
      ${
        shown.labels &&
        labels.data &&
        html`<${Points} position=${labels.data.position} colour=${LABEL_COLOUR} />`
      }
      <${ChangeLayer} floor=${floor} changes=${changes} />
      <${Devices} ...${shown} devices=${devices} selected=${selected} onSelect=${select} />
    <//>
    <aside>
      <${Card} title=${version ? `Model ${version} is active` : "No active model"}>
        <${Figures}
          items=${[
            ["Mean error", metres(model?.held_out?.mean_m)],
            ["90% within", metres(model?.held_out?.p90_m)],
            ["Labels", count(site.labels)],
          ]}
        />
        ${model && html`<${Trust} of=${model} />`}
      <//>
      <${Card} title="Layers">
        <${Layers}
          shown=${shown}
          show=${show}
          model=${model}
          plan=${plan}
          station=${field.station}
        />
        ${(field.loading || labels.loading) && html`<${Loading} />`}
        <${Failure} error=${field.error ?? labels.error} />
      <//>
      <${DeviceList} site=${site} tracked=${tracked} selected=${selected} onSelect=${select} />
      <${Changes} site=${site} may=${may} changes=${changes} />
    </aside>
  </div>`;
}

function Layers({ shown, show, model, plan, station }) {
  const toggle = (name, label) =>
    html`<${Check}
      label=${label}
      checked=${shown[name]}
      onChange=${(event) => show({ [name]: event.target.checked })}
    />`;
  const choice = (field, label, possible) =>
    html`<${Check}
      type="radio"
      name="field"
      label=${label}
      checked=${shown.field === field}
      disabled=${!possible}
      onChange=${() => show({ field })}
    />`;
  return html`<div class="checks">
      ${toggle("ellipses", "Ellipses")} ${toggle("trails", "Trails")} ${toggle("labels", "Labels")}
      ${toggle("names", "Station names")} ${plan && toggle("plan", "Floor plan")}
    </div>
    <fieldset>
      <legend>Colour the floor by</legend>
      ${choice("none", "Nothing", true)} ${choice("error", "Expected error", model?.held_out)}
      ${choice("radio", "Radio map", model?.card.uncertainty)}
    </fieldset>
    ${
      shown.field === "radio" &&
      model &&
      html`<${Field}
        label="Station"
        value=${station}
        options=${model.card.site.stations.map(({ name }) => [name, name])}
        onChange=${(event) => show({ station: event.target.value })}
      />`
    }`;
}

/** The chosen map of the active model, with its colour scale. */
function useField(site, floor, model, shown) {
  const stations = model?.card.site.stations.map(({ name }) => name) ?? [];
  const station = stations.includes(shown.station) ? shown.station : stations[0];
  const ofModel = url`v1/sites/${site.name}/models/${model?.version}`;
  const paths = {
    error: model?.held_out && ofModel + url`/expected-error?floor=${floor.number}`,
    radio:
      model?.card.uncertainty && ofModel + url`/radio-map?station=${station}&floor=${floor.number}`,
  };
  const { data, loading, error } = useLoad(Object.hasOwn(paths, shown.field) && paths[shown.field]);
  const drawn = useMemo(() => {
    if (!data?.values.length) return {};
    const { title, ramp } = FIELDS[shown.field];
    const [low, high] = [0.01, 0.99].map((share) => quantile(data.values, share));
    const named = shown.field === "radio" && data.unit === "m" ? "Range" : title;
    return { title: named, unit: data.unit, grid: gridded(data), scale: scale(ramp, low, high) };
  }, [data]);
  return { ...drawn, station, loading, error };
}

function labelCount(site, { position, labels }) {
  if (site.definition.floors?.length > 1) return `${counted(position.length, "label")} shown`;
  const all = counted(labels, "label");
  return position.length < labels ? `${count(position.length)} of ${all}` : all;
}
