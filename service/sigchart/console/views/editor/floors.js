// A site's floors: adding, naming and removing them.

import { metres } from "../../format.js";
import { html } from "../../html.js";
import { floorsOf } from "../../map/floors.js";
import { Card, Field, NumberField } from "../../parts/controls.js";
import { Choices } from "./choices.js";
import { DraftForm, useDraft } from "./draft.js";
import { changedMeanwhile, changeSite, isSame } from "./saving.js";

const titleOf = ({ number, name }) => name ?? `Floor ${number}`;

const describe = (floor) => [
  titleOf(floor),
  `Number ${floor.number}${floor.height_m == null ? "" : `, at ${metres(floor.height_m)}`}`,
];

export function Floors({ site }) {
  const { draft, news, open, close } = useDraft();
  if (draft) return html`<${FloorForm} site=${site} ...${draft} onClose=${close} />`;
  return html`<${Card} title="Floors">
    ${news}
    <small>All floors share the x and y axes. Each has its own plan, shapes and stations.</small>
    <button type="button" onClick=${() => open({})}>Add a floor</button>
    <${Choices}
      items=${floorsOf(site).toReversed()}
      describe=${describe}
      onChoose=${(stored) => open({ stored })}
    />
  <//>`;
}

function FloorForm({ site, stored, onClose }) {
  const floors = floorsOf(site);
  async function save({ number = stored.number, name = null, height_m = null }) {
    const floor = { number: Number(number), name, height_m };
    await changeSite(site, (latest) => {
      const present = floorsOf(latest).find((each) => each.number === floor.number);
      if (present && !stored) throw new Error(`there is a floor with number ${number} already`);
      const edited = (each) => each && [each.name, each.height_m];
      if (!isSame(edited(present), edited(stored))) throw changedMeanwhile("floor");
      return { floors: [floor] };
    });
    return `${titleOf(floor)} is saved.`;
  }
  const remove = stored && {
    title: "Remove",
    class: "danger",
    ask: `Remove ${titleOf(stored)}, with its plan and shapes?`,
    async work() {
      await changeSite(site, ({ definition: { stations } }) => {
        const here = stations.find(({ floor }) => floor === stored.number);
        if (here)
          throw new Error(`station “${here.name}” is on this floor; put it on another first`);
        return { remove_floors: [stored.number] };
      });
      return `${titleOf(stored)} is removed.`;
    },
  };
  return html`<${DraftForm}
    title=${stored ? titleOf(stored) : "New floor"}
    save=${save}
    others=${[floors.length > 1 && remove]}
    onClose=${onClose}
  >
    ${
      !stored &&
      html`<${NumberField}
        label="Number"
        name="number"
        step="1"
        required
        defaultValue=${floors.at(-1).number + 1}
        hint="As labels and files give it. A higher floor has a higher number."
      />`
    }
    <${Field} label="Name" name="name" maxlength="128" defaultValue=${stored?.name ?? ""} />
    <${NumberField}
      label="Height (m)"
      name="height_m"
      defaultValue=${stored?.height_m ?? ""}
      hint="Of its surface above the site's zero, if you know it."
    />
  <//>`;
}
