// Uploading a file. A refusal brings up the reading options that can settle it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { upload, url } from "../api.js";
import { count, counted } from "../format.js";
import { html } from "../html.js";
import { useAction, useLoad } from "../loading.js";
import { Field, Loaded, Progress, Success } from "../parts/controls.js";
import { FileRefusal, FileWarnings, optionsOf } from "./findings.js";
import { ReadingOptions, readOptions } from "./reading_options.js";

// The stations table travels in the address, of which the service takes 64 KiB.
const MAX_ADDRESS = 65_000;

/** `File.text` would replace the bytes that it cannot read, and so alter names. */
async function utf8(file) {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`“${file.name}” is not UTF-8 text; save it as CSV UTF-8`);
  }
}

/**
 * Without a `site`, the file creates one; `children` then ask for its `name`, and
 * `onImported(name, summary, warnings)` follows.
 */
export function ImportForm({ site, onImported, children }) {
  const action = useAction();
  const form = useRef(null);
  const [values, setValues] = useState({});
  const [atHand, setAtHand] = useState([]);
  const [showAll, setShowAll] = useState(false);
  const [warnings, setWarnings] = useState([]);
  const options = useLoad((showAll || atHand.length > 0) && "openapi.json", { read: readOptions });
  const given = Object.entries(values).filter(([, value]) => value);
  const set = (name, value) => setValues({ ...values, [name]: value });
  // An option that a finding named stays in view, and so does one that is filled in.
  const keepAtHand = (...findings) =>
    setAtHand([...atHand, ...findings.flatMap(optionsOf), ...given.map(([name]) => name)]);

  const [remedy, setRemedy] = useState(null);
  const applyRemedy = (options) => (setValues({ ...values, ...options }), setRemedy(options));
  useLayoutEffect(() => void (remedy && form.current.requestSubmit()), [remedy]);

  async function send({ name = site.name, file, stations }, element) {
    if (!file && !stations) throw new Error("choose a file, a stations table, or both");
    const fileName = (file ?? stations).name;
    const query = new URLSearchParams([...given, ["file_name", fileName], ["only_new", !site]]);
    if (stations) query.set("stations", await utf8(stations));
    const report = (share) =>
      action.report(
        share < 1
          ? { label: `Uploading ${fileName}`, share }
          : { label: `Reading and storing ${fileName}` },
      );
    report(0);
    const path = url`v1/sites/${name}/imports?` + query;
    if (path.length > MAX_ADDRESS)
      throw new Error("the stations table is too long to send here; paste it under Edit, Stations");
    const imported = await upload("POST", path, file, report).catch((error) => {
      keepAtHand(error.problem?.finding ?? { cause: error.message });
      throw error;
    });
    keepAtHand(...imported.warnings);
    setWarnings(imported.warnings);
    // The next file must not move the stations again.
    for (const input of element.querySelectorAll("[type=file]")) input.value = "";
    if (element.isConnected) onImported?.(name, describe(imported), imported.warnings);
    return describe(imported);
  }

  const toggle = () => (keepAtHand(), setShowAll(!showAll));
  return html`<form class="stack" ref=${form} onSubmit=${action.submit(send)}>
    ${children}
    <${Field}
      label="File"
      name="file"
      type="file"
      required=${!site}
      hint="CIRs, path gains or ranges, as CSV, Excel, JSON Lines, Parquet, NumPy, MATLAB or HDF5. Rows with a position become labels."
    />
    <${Field}
      label="Stations table"
      name="stations"
      type="file"
      hint="A CSV file that places the stations: name, x, y. ${site ? "It may come alone." : "Optional."}"
    />
    ${action.error && html`<${FileRefusal} error=${action.error} onRemedy=${applyRemedy} />`}
    ${action.result && html`<${Success}>${action.result}<//><${FileWarnings} warnings=${warnings} />`}
    <${Loaded} from=${options}>
      ${(all) => html`<${ReadingOptions} options=${all} ...${{ atHand, showAll, values, set }} />`}
    <//>
    ${action.progress && html`<${Progress} ...${action.progress} />`}
    <div class="row">
      <button class="primary" disabled=${action.busy}>
        ${site ? "Upload" : "Create from the file"}
      </button>
      <button type="button" aria-expanded=${showAll} onClick=${toggle}>
        ${showAll ? "Fewer options" : "Reading options"}
      </button>
    </div>
  </form>`;
}

function describe({ id, added, labels, duplicates, silent, ignored_links, placed_stations }) {
  return [
    id === null && "Nothing has changed.",
    added + labels > 0 && `Added ${counted(added, "measurement")} and ${counted(labels, "label")}.`,
    placed_stations.length > 0 && `Placed ${counted(placed_stations.length, "station")}.`,
    duplicates > 0 && `Stored already: ${counted(duplicates, "measurement")}.`,
    ignored_links > 0 && `Ignored, of unknown stations: ${counted(ignored_links, "link")}.`,
    silent > 0 && `Left out, as no station heard them: ${count(silent)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
