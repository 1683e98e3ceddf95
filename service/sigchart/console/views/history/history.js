// History: the floor at any past moment, over the traffic of a period.

import { useEffect, useMemo, useState } from "preact/hooks";
import { download, get, url, withQuery } from "../../api.js";
import { ERROR_RAMP, quantile, scale } from "../../colours.js";
import { duration } from "../../format.js";
import { html } from "../../html.js";
import { useAction, useLoad } from "../../loading.js";
import { Devices, drawable, MAX_DEVICES, useOnFloor } from "../../map/devices.js";
import { FIELD_OPACITY, FieldLayer, gridded } from "../../map/field.js";
import { FloorMap } from "../../map/floor_map.js";
import { useFloor } from "../../map/floors.js";
import { Key, Ramp } from "../../map/legend.js";
import { ActionButton, Card, Check, Empty, Failure, Field, Loading } from "../../parts/controls.js";
import { useChoices } from "../../session.js";
import { DeviceList } from "../device_list.js";
import { PeriodFields, usePeriod } from "./period.js";
import { Timeline, useMoment } from "./timeline.js";
import { ZoneVisits } from "./zones.js";

const TRAILS_S = [30, 300, 1800];
const UNITS = [
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];
// Of the cells, by which the colours end.
const SCALE_SHARES = [0.1, 0.98];

export function History({ site }) {
  const floor = useFloor(site);
  const period = usePeriod();
  const [shown, show] = useChoices({ device: null, heat: true, trail: TRAILS_S[0] });
  const select = (device) => show({ device });
  const filter = { since: period.since, until: period.until, device: shown.device };
  const traffic = useLoad(
    withQuery(url`v1/sites/${site.name}/traffic`, { ...filter, floor: floor.number }),
  );
  const lastTraffic = useKept(traffic);
  const [at, setAt] = useMoment(lastTraffic);
  const replayed = useReplay(site, at, shown, period);
  const devices = useOnFloor(replayed.data?.devices, floor, shown.device);
  const heat = useMemo(() => shown.heat && heatMap(traffic.data), [shown.heat, traffic.data]);

  function showVisit({ device, entered_at }) {
    select(device);
    setAt(Math.ceil(entered_at));
  }

  // A moment that is being played would otherwise outlast its period.
  const choosable = { ...period, choose: (change) => (setAt(null), period.choose(change)) };

  const legend = html`<${Key} mark="device">Device<//>
    ${devices.some((fix) => !fix.live) && html`<${Key} mark="lost">Lost or off survey<//>`}
    <${Key} mark="trail">The ${duration(shown.trail)} before<//>
    ${heat && html`<${Ramp} ...${heat} opacity=${FIELD_OPACITY} />`}`;
  const nothing = html`<${Empty} title="No fix up to this moment">
    Choose another time, or a longer period.
  <//>`;

  return html`<div class="split">
    <div class="stack replay">
      <${FloorMap}
        site=${site}
        label="Floor"
        around=${lastTraffic?.position}
        legend=${legend}
        showNames=${matchMedia("(min-width: 761px)").matches}
        valueAt=${heat?.grid?.valueAt}
      >
        ${heat && html`<${FieldLayer} ...${heat} />`}
        <${Devices}
          devices=${devices}
          ellipses
          trails
          selected=${shown.device}
          onSelect=${select}
        />
      <//>
      <${Timeline} period=${period} traffic=${lastTraffic} at=${at} setAt=${setAt} />
    </div>
    <aside>
      <${Choices} site=${site} period=${choosable} shown=${shown} show=${show} filter=${filter}>
        ${traffic.loading && html`<${Loading} />`}
        <${Failure} error=${traffic.error} />
        ${traffic.data?.since === null && html`<p class="notice">No fix in this period.</p>`}
      <//>
      ${
        at &&
        html`<${DeviceList}
          site=${site}
          tracked=${replayed}
          past
          empty=${nothing}
          selected=${shown.device}
          onSelect=${select}
        />`
      }
      <${ZoneVisits} site=${site} filter=${filter} onVisit=${showVisit} />
    </aside>
  </div>`;
}

function Choices({ site, period, shown, show, filter, children }) {
  const action = useAction();
  const save = (format, title) => {
    const path = withQuery(url`v1/sites/${site.name}/fixes`, { ...filter, format });
    const work = () => download(path, `${site.name}-fixes.${format}`);
    return html`<${ActionButton} action=${action} work=${work}>Save as ${title}<//>`;
  };
  const everyDevice = html`<button
    type="button"
    class="small"
    onClick=${() => show({ device: null })}
  >
    Show all
  </button>`;
  return html`<${Card}
    title=${shown.device ?? "All devices"}
    actions=${shown.device && everyDevice}
  >
    <${PeriodFields} period=${period} />
    <div class="row">
      <${Field}
        label="Trails"
        value=${shown.trail}
        options=${TRAILS_S.map((trailS) => [trailS, duration(trailS)])}
        onChange=${({ target }) => show({ trail: target.value })}
      />
      <${Check}
        label="Heat map"
        checked=${shown.heat}
        onChange=${({ target }) => show({ heat: target.checked })}
      />
    </div>
    <div class="row even">${save("csv", "CSV")} ${save("parquet", "Parquet")}</div>
    <${Failure} error=${action.error} />
    ${children}
  <//>`;
}

/** The data of a `useLoad`, or while others are loading, the last that it had. */
function useKept({ data, loading }) {
  const kept = useMemo(() => ({}), []);
  if (!loading) kept.data = data;
  return kept.data;
}

/** The devices that were seen in the period up to a moment. One request is under way at a time. */
function useReplay(site, at, { device, trail }, period) {
  const [asked, ask] = useState(at);
  async function read(path) {
    const { items, next } = await get(withQuery(path, { at: asked, limit: MAX_DEVICES }));
    const trailOf = (fix) => [...fix.trail.map(([x, y]) => ({ x, y })), fix];
    return { asked, more: next !== null, all: items.map((fix) => drawable(fix, trailOf(fix))) };
  }
  const path = withQuery(url`v1/sites/${site.name}/replay`, { trail_s: trail });
  const loaded = useLoad(asked && path, { revision: asked, read });
  useEffect(() => {
    if (!asked || loaded.error || loaded.data?.asked === asked) ask(at);
  }, [at, loaded.data, loaded.error]);
  const data = useMemo(() => {
    const recent = (fix) => fix.live || fix.device === device || !(fix.time < period.since);
    // Other long trails would hide the chosen one.
    const drawn = (fix) => (device && fix.device !== device ? { ...fix, trail: [] } : fix);
    return loaded.data && { ...loaded.data, devices: loaded.data.all.filter(recent).map(drawn) };
  }, [loaded.data, device, period]);
  return { ...loaded, data };
}

/** Its scale is logarithmic, or a parking place would leave every aisle in the palest colour. */
function heatMap(traffic) {
  if (!traffic?.values.length) return null;
  const endsS = SCALE_SHARES.map((share) => quantile(traffic.values, share));
  const [unit, sizeS] = UNITS.find(([, size]) => endsS[0] >= size) ?? UNITS.at(-1);
  const [low, high] = endsS.map((each) => each / sizeS);
  const { ramp, of } = scale(ERROR_RAMP, Math.log(low), Math.log(high));
  return {
    title: `Time per ${traffic.spacing_m} m cell`,
    unit,
    grid: gridded({ ...traffic, unit, values: traffic.values.map((each) => each / sizeS) }),
    scale: { ramp, low, high, of: (value) => of(Math.log(value)) },
  };
}
