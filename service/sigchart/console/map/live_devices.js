// Where a site's devices are now. The stream moves them; a slow poll finds what it cannot say.

import { useMemo, useRef, useState } from "preact/hooks";
import { get, now, url } from "../api.js";
import { refresh, useLoad } from "../loading.js";
import { useStream } from "../stream.js";
import { drawable, MAX_DEVICES } from "./devices.js";
import { MAX_NAMES } from "./site_layers.js";

export const TRAIL_S = 30;
const POLL_S = 5;
const SHORTEST_FRAME_MS = 150;

/** As from `useLoad`, where `data` is `{devices, more}` and each device is `drawable`. */
export function useDevices(site) {
  const known = useRef(new Map()).current;
  const [frame, setFrame] = useState(0);
  const drawing = useRef(null);

  function draw() {
    // A frame costs a fraction of a millisecond for each device.
    drawing.current ??= setTimeout(
      () => {
        drawing.current = null;
        setFrame((last) => last + 1);
      },
      Math.max(SHORTEST_FRAME_MS, known.size),
    );
  }

  // An outage raises an alarm for each station, and one refresh does for all.
  const alarmed = useRef(null);
  function refreshSoon() {
    alarmed.current ??= setTimeout(() => ((alarmed.current = null), refresh()), SHORTEST_FRAME_MS);
  }

  useStream(site, (kind, fix) => {
    if (kind.startsWith("alarm.")) return refreshSoon();
    if (!kind.startsWith("device.")) return;
    const last = known.get(fix.device);
    const late = kind === "device.located" && fix.seen_at < (last?.seen_at ?? now() - TRAIL_S);
    if (late || (!last && known.size >= MAX_DEVICES)) return;
    known.set(fix.device, { ...moved(fix, last?.trail), streamedAt: performance.now() });
    draw();
  });

  async function read(path) {
    const startedAt = performance.now();
    const { items, next } = await get(path);
    const stored = (fix, at) =>
      !known.has(fix.device) && fix.state === "tracked" && at < MAX_NAMES ? track(site, fix) : [];
    const trails = await Promise.all(items.map(stored));
    const listed = new Set(items.map(({ device }) => device));
    const outdated = (device) => !(known.get(device)?.streamedAt > startedAt);
    for (const device of known.keys())
      if (outdated(device) && !listed.has(device)) known.delete(device);
    items.forEach((fix, at) => {
      const trail = known.get(fix.device)?.trail ?? trails[at];
      if (outdated(fix.device)) known.set(fix.device, moved(fix, trail));
    });
    return { more: next !== null, startedAt };
  }

  const path = url`v1/sites/${site.name}/devices?limit=${MAX_DEVICES}`;
  const polled = useLoad(path, { everyS: POLL_S, read });
  const data = useMemo(
    () => polled.data && { ...polled.data, devices: [...known.values()] },
    [polled.data, frame],
  );
  return { ...polled, data };
}

/** A fix, with what is still recent of the trail that led to it. */
function moved(fix, before = []) {
  const { x, y, floor, timestamp } = fix;
  const recent = (point) =>
    point.floor === floor && point.timestamp < timestamp && point.timestamp > timestamp - TRAIL_S;
  return drawable(fix, [...before.filter(recent), { x, y, floor, timestamp }]);
}

function track(site, { device, timestamp }) {
  const span = url`since=${timestamp - TRAIL_S}&until=${timestamp}&limit=1000`;
  async function from(cursor) {
    const { fixes, next } = await get(url`v1/sites/${site.name}/tracks/${device}?` + span + cursor);
    const earlier = next === null ? [] : await from(url`&after=${next}`);
    return [...earlier, ...fixes.filter((fix) => !fix.off_survey)];
  }
  return from("").catch(() => []);
}
