// What has changed at the site: drawn on the floor, listed, and declared.

import { useEffect, useState } from "preact/hooks";
import { call, getAll, url } from "../api.js";
import { sentence } from "../format.js";
import { html } from "../html.js";
import { useAction, useLoad } from "../loading.js";
import { Area, DRAWING_HINTS } from "../map/area.js";
import { latLng, placedStations } from "../map/geometry.js";
import { pin, text, useLayers } from "../map/layer.js";
import { useFloor } from "../map/floors.js";
import { Badge, Card, Check, Failure, Field } from "../parts/controls.js";

const LISTED_REPAIRS = 3;
const KINDS = {
  station: "A station was moved or replaced",
  gain_step: "A station's gain stepped",
  delay_step: "A station's delay stepped",
  phase_step: "An antenna's phase stepped",
  range_step: "A station's ranges stepped",
  region: "An area was rearranged",
};

/** The open changes and the last few repaired ones, and the corners of a region being declared. */
export function useChanges(site) {
  const { data = [], error } = useLoad(url`v1/sites/${site.name}/changes`, {
    everyS: 5,
    read: getAll,
  });
  const [corners, setCorners] = useState(null);
  const floor = useFloor(site).number;
  useEffect(() => setCorners((drawn) => drawn && []), [floor]);
  const having = (state) => data.filter((each) => each.state === state);
  const shown = [...having("repaired").slice(-LISTED_REPAIRS), ...having("open")].toReversed();
  return { shown, error, corners, setCorners };
}

export function ChangeLayer({ floor, changes: { shown, corners, setCorners } }) {
  useLayers(() => {
    const shape = (region, className) => L.polygon(region.map(latLng), { className });
    return shown.toReversed().flatMap(({ change, state }) => {
      if (change.region && change.floor !== floor.number) return [];
      const station = placedStations(floor).find(({ name }) => name === change.station);
      const mark = change.region
        ? shape(change.region, `changed ${state}`)
        : station && pin(latLng(station.position_m), `changed ${state}`, 22);
      return mark ? [mark.bindTooltip(text(change.description))] : [];
    });
  }, [JSON.stringify([shown, floor.number, floor.stations])]);
  return corners && html`<${Area} corners=${corners} onChange=${setCorners} />`;
}

export function Changes({ site, may, changes }) {
  const action = useAction();
  const [declaring, setDeclaring] = useState(false);
  const path = url`v1/sites/${site.name}`;
  const healing = useLoad(`${path}/healing`, { everyS: 5 }).data;
  const item = ({ id, change, state }) => {
    const withdraw = () => action.run(() => call("POST", `${path}/changes/${id}/withdraw`));
    return html`<li key=${id}>
      <${Badge} tone=${state === "open" ? "warn" : "good"}>${sentence(state)}<//>
      ${
        may.admin &&
        state === "open" &&
        html`<button type="button" class="small" onClick=${withdraw}>Withdraw</button>`
      }
      <div><small>${change.description}</small></div>
    </li>`;
  };
  const toggle = () => (setDeclaring(!declaring), changes.setCorners(null));
  const turn = ({ target }) =>
    action.run(() => call("PATCH", `${path}/healing`, { enabled: target.checked }));
  const button = html`<button type="button" class="small" onClick=${toggle}>
    ${declaring ? "Cancel" : "Declare"}
  </button>`;
  return html`<${Card} title="Changes" actions=${may.admin && button}>
    ${declaring && html`<${Declaration} site=${site} changes=${changes} onDone=${toggle} />`}
    <${Failure} error=${action.error ?? changes.error} />
    ${
      changes.shown.length > 0 &&
      html`<ul class="alarms">
        ${changes.shown.map(item)}
      </ul>`
    }
    ${
      healing &&
      html`<${Check}
        label="Retrain by itself after a change"
        checked=${healing.enabled}
        disabled=${!may.admin}
        onChange=${turn}
      />`
    }
  <//>`;
}

function Declaration({ site, changes: { corners, setCorners }, onDone }) {
  const action = useAction();
  const floor = useFloor(site).number;
  const submit = action.submit(async ({ since, ...change }) => {
    if (corners?.length < 3) throw new Error("draw the area on the floor first");
    const body = { ...change, region: corners, floor, since: Date.parse(since) / 1000 };
    await call("POST", url`v1/sites/${site.name}/changes`, body);
    onDone();
  });
  const stations = site.definition.stations.filter(({ retired }) => !retired);
  return html`<form class="stack" onSubmit=${submit}>
    <${Field}
      label="What changed"
      name="kind"
      options=${Object.entries(KINDS)}
      onChange=${({ target }) => setCorners(target.value === "region" ? [] : null)}
    />
    ${
      corners
        ? html`<small>${corners.length ? DRAWING_HINTS.drawn : DRAWING_HINTS.Polygon}</small>`
        : html`<${Field}
            label="Which station"
            name="station"
            options=${stations.map(({ name }) => [name, name])}
          />`
    }
    <${Field} label="Since" name="since" type="datetime-local" required />
    <${Failure} error=${action.error} />
    <button class="primary" disabled=${action.busy}>Declare the change</button>
  </form>`;
}
