// A list to choose one thing from.

import { useState } from "preact/hooks";
import { count } from "../../format.js";
import { html } from "../../html.js";
import { Field } from "../../parts/controls.js";

const SEARCH_FROM = 12;
const MAX_LISTED = 50;

/** `describe(item)` is `[name, detail]`. A long list can be searched by either. */
export function Choices({ items, describe, onChoose }) {
  const [search, setSearch] = useState("");
  const long = items.length >= SEARCH_FROM;
  const found = items
    .map((item) => ({ item, words: describe(item) }))
    .filter(({ words }) => !long || words.join(" ").toLowerCase().includes(search.toLowerCase()));
  // Without a key, a list that changes during a click would open another item.
  const row = ({ item, words: [name, detail] }) =>
    html`<li key=${`${name} ${detail}`}>
      <button type="button" onClick=${() => onChoose(item)}>
        <b>${name}</b> <small>${detail}</small>
      </button>
    </li>`;
  return html`${
      long &&
      html`<${Field}
        label="Search the list"
        type="search"
        value=${search}
        onInput=${({ target }) => setSearch(target.value)}
      />`
    }
    <ul class="choices">
      ${found.slice(0, MAX_LISTED).map(row)}
    </ul>
    ${found.length > MAX_LISTED && html`<small>And ${count(found.length - MAX_LISTED)} more.</small>`}`;
}
