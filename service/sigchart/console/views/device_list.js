// The devices beside the floor. Choosing one keeps it in view.

import { useEffect, useState } from "preact/hooks";
import { now } from "../api.js";
import { ago, count, metres, percent, place, sentence, timeOfDay } from "../format.js";
import { html } from "../html.js";
import { MAX_DEVICES, STATES } from "../map/devices.js";
import { floorName } from "../map/floors.js";
import { Badge, Card, Empty, Field, Loaded } from "../parts/controls.js";
import { address } from "../session.js";

const MAX_LISTED = 50;
const SEARCH_FROM = 10;
// While the service does not answer, it cannot say that a device is lost.
const STALE_UNASKED_S = 10;

/** `past` says that the devices are replayed, and `empty` is shown if there are none. */
export function DeviceList({ site, tracked, past, empty, selected, onSelect }) {
  const [search, setSearch] = useState("");
  const live = tracked.data?.devices.filter((device) => device.live).length;
  const badge =
    live > 0 &&
    !tracked.error &&
    html`<${Badge} tone="good">${count(live)} ${past ? "tracked" : "live"}<//>`;

  const row = (fix) =>
    html`<li key=${fix.device}>
      <button
        type="button"
        aria-pressed=${fix.device === selected}
        onClick=${() => onSelect(fix.device === selected ? null : fix.device)}
      >
        <i class="mark device" style=${{ background: fix.colour }} />
        <b>${fix.device}</b>
        ${
          fix.live
            ? html`<span>±${metres(fix.radius90_m)}</span>`
            : html`<${Badge} tone="warn">${STATES[fix.state]}<//>`
        }
        <small>${fix.live ? where(site, fix) : sentence(fix.reason)}</small>
        ${past ? html`<small>${timeOfDay(fix.time)}</small>` : html`<${Age} fix=${fix} unasked=${tracked.error} />`}
      </button>
    </li>`;

  function list({ devices, more }) {
    if (!devices.length) return empty ?? html`<${NoDevices} site=${site} />`;
    const searchable = devices.length >= SEARCH_FROM;
    const sought = searchable ? search.toLowerCase() : "";
    const found = devices.filter(({ device }) => device.toLowerCase().includes(sought));
    return html`${
        searchable &&
        html`<${Field}
          label="Find a device"
          type="search"
          value=${search}
          onInput=${(event) => setSearch(event.target.value)}
        />`
      }
      <ul class="pickable devices">
        ${found.slice(0, MAX_LISTED).map(row)}
      </ul>
      ${found.length > MAX_LISTED && html`<small>And ${count(found.length - MAX_LISTED)} more.</small>`}
      ${more && html`<small>Only the site's first ${count(MAX_DEVICES)} devices are shown.</small>`}`;
  }

  return html`<${Card} title="Devices" actions=${badge}><${Loaded} from=${tracked}>${list}<//><//>`;
}

/** It counts up by itself, since a silent device causes nothing else to be drawn. */
function Age({ fix, unasked }) {
  const [, tick] = useState();
  useEffect(() => {
    const timer = setInterval(() => tick({}), 1000);
    return () => clearInterval(timer);
  }, []);
  const stale = fix.state === "lost" || (unasked && now() - fix.seen_at > STALE_UNASKED_S);
  return html`<small class=${stale ? "stale" : ""}
    >${stale && "Stale: "}${ago(fix.seen_at)}</small
  >`;
}

function where(site, fix) {
  const name = floorName(site, fix.floor);
  return html`${name && html`${name} (${percent(fix.floor_probability)})<br />`}${place(fix.x, fix.y)}`;
}

function NoDevices({ site }) {
  const link = (view, words) => html`<a href=${address({ site: site.name, view })}>${words}</a>`;
  return html`<${Empty} title="No device has been located">
    ${
      site.active_model
        ? html`Post measurements that name a device to <code>/v1/sites/${site.name}/locate</code>.`
        : site.measurements
          ? html`Locating needs a model. ${link("models", "Train one")}.`
          : html`Start by ${link("data", "uploading measurements")}.`
    }
  <//>`;
}
