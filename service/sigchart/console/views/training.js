// Starting a training job, and following the site's jobs.

import { useEffect, useRef, useState } from "preact/hooks";
import { call, get, url } from "../api.js";
import { ago, counted, percent, sentence } from "../format.js";
import { html } from "../html.js";
import { refresh, useAction, useLoad } from "../loading.js";
import { Card, Check, Empty, Failure, Field, Progress, Success } from "../parts/controls.js";
import { address } from "../session.js";

const METHODS = [
  { name: "auto", title: "Best for this site", gains: true },
  { name: "spca", title: "Signature PCA", gains: true },
  { name: "fssn", title: "Siamese network, signature distance" },
  { name: "pssn", title: "Siamese network, geodesic distance" },
  { name: "resnet", title: "ResNet", gains: true },
  { name: "cir-pca", title: "PCA of raw CIRs" },
  { name: "cir-siamese", title: "Siamese network on raw CIRs" },
  { name: "cir-resnet18", title: "ResNet18 on raw CIRs" },
];
const ACTIVATIONS = [
  ["if-no-worse", "If it is no worse"],
  ["always", "Always"],
  ["never", "Never"],
];

export function Training({ site, may }) {
  const jobs = useJobs(site);
  const action = useAction();
  const open = jobs.data?.filter((job) => job.finished_at === null) ?? [];
  const last = open.length ? null : jobs.data?.at(-1);
  if (!may.admin && !open.length) return null;

  const hasCirs = site.definition.taps !== null;
  const methods = METHODS.filter(({ gains }) => hasCirs || gains);
  const start = action.submit((fields) => call("POST", url`v1/sites/${site.name}/models`, fields));
  const form = html`<form class="row" onSubmit=${start}>
    <${Field}
      label="Method"
      name="method"
      options=${methods.map(({ name, title }) => [name, `${name}: ${title}`])}
    />
    <${Field} label="Activate it" name="activate" options=${ACTIVATIONS} />
    ${hasCirs && html`<${Check} label="Path gains only" name="gains_only" value="true" />`}
    <button class="primary" disabled=${action.busy || open.length > 0}>Train</button>
  </form>`;
  const noData = html`<${Empty} title="Nothing to train on">
    <a href=${address({ site: site.name, view: "data" })}>Upload measurements</a> first.
  <//>`;
  const stock = `${counted(site.measurements, "measurement")}, ${counted(site.labels, "label")}`;

  return html`<${Card} title="Train" actions=${html`<small>${stock}</small>`}>
    ${may.admin && (site.measurements ? form : noData)}
    <${Failure} error=${action.error ?? jobs.error} />
    ${open.map(
      (job) =>
        html`<div class="row job" key=${job.id}>
          <${JobProgress} job=${job} />
          ${
            may.admin &&
            html`<button
              type="button"
              onClick=${() => action.run(() => call("POST", `v1/jobs/${job.id}/cancel`))}
            >
              Cancel
            </button>`
          }
        </div>`,
    )}
    ${
      last?.state === "failed" &&
      html`<${Failure}
        error=${{ message: `Training failed ${ago(last.finished_at)}: ${last.error}` }}
      />`
    }
    ${
      last?.state === "succeeded" &&
      last.id === action.result?.id &&
      html`<${Success}>Model ${last.model} is ready.<//>`
    }
  <//>`;
}

export function JobProgress({ job: { state, stage, progress, training } }) {
  return state === "queued"
    ? html`<${Progress} label="${training.method} · Waiting for a worker" />`
    : html`<${Progress}
        label="${training.method} · ${sentence(stage)} · ${percent(progress)}"
        share=${progress}
      />`;
}

/** The site's jobs from the oldest that may still change. It polls faster while one is open. */
function useJobs(site) {
  const after = useRef(0);
  const [busy, setBusy] = useState(false);
  async function read(path) {
    const { items, next } = await get(`${path}?limit=1000&after=${after.current}`);
    const oldest = items.find((job) => job.finished_at === null) ?? items.at(-1);
    const before = after.current;
    if (oldest) after.current = oldest.id - 1;
    return next !== null && after.current > before ? read(path) : items;
  }
  const jobs = useLoad(url`v1/sites/${site.name}/jobs`, { everyS: busy ? 0.7 : 5, read });
  const open = jobs.data?.some((job) => job.finished_at === null) ?? false;
  useEffect(() => {
    if (busy && !open) refresh();
    setBusy(open);
  }, [open]);
  return jobs;
}
