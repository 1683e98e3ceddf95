// The site's active alarms.

import { call, getAll, url } from "../api.js";
import { ago, sentence } from "../format.js";
import { html } from "../html.js";
import { useAction, useLoad } from "../loading.js";
import { Badge, Card, Failure, Loaded } from "../parts/controls.js";

const TONES = { CRITICAL: "bad", MAJOR: "bad", MINOR: "warn", WARNING: "warn" };

export const useAlarms = (site) =>
  useLoad(site && url`v1/sites/${site.name}/alarms?active=true`, { everyS: 5, read: getAll });

export const problemName = (problem) => sentence(problem.replaceAll("_", " "));

export function Alarms({ site, may, alarms }) {
  const action = useAction();
  function acknowledgement({ alarmId, ackUserId, ackState }) {
    if (ackState === "ACKNOWLEDGED") return html`<small>Acknowledged by ${ackUserId}</small>`;
    const path = url`v1/sites/${site.name}/alarms/${alarmId}/acknowledge`;
    const send = () => action.run(() => call("POST", path));
    return (
      may.admin && html`<button type="button" class="small" onClick=${send}>Acknowledge</button>`
    );
  }
  const item = (alarm) =>
    html`<li key=${alarm.alarmId}>
      <${Badge} tone=${TONES[alarm.perceivedSeverity]}
        >${sentence(alarm.perceivedSeverity.toLowerCase())}<//
      >
      <div>
        <b
          >${problemName(alarm.specificProblem)}${alarm.station !== null && `: ${alarm.station}`}</b
        >
        <p>${alarm.additionalText}</p>
        <small
          >Raised ${ago(Date.parse(alarm.alarmRaisedTime) / 1000)}.${" "}
          ${alarm.proposedRepairActions}</small
        >
      </div>
      ${acknowledgement(alarm)}
    </li>`;
  const quiet = alarms.data?.length === 0 && !alarms.error;
  return html`<${Card}
    title="Alarms"
    actions=${quiet && html`<${Badge} tone="good">None active<//>`}
  >
    <${Failure} error=${action.error} />
    <${Loaded} from=${alarms}>
      ${(all) =>
        all.length > 0 &&
        html`<ul class="alarms">
          ${all.toReversed().map(item)}
        </ul>`}
    <//>
  <//>`;
}
