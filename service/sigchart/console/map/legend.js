// What a map's marks and colours mean.

import { quantity } from "../format.js";
import { html } from "../html.js";

/** `mark` is the CSS class that draws the symbol. */
export const Key = ({ mark, children }) =>
  html`<span class="key"><i class="mark ${mark}" />${children}</span>`;

export function Ramp({ title, scale: { ramp, low, high }, unit, opacity = 1 }) {
  const decimals = high - low < 1 ? 2 : high - low < 10 ? 1 : 0;
  return html`<span class="key ramp">
    <b>${title}</b>
    ${quantity(low, unit, decimals)}
    <i style=${{ opacity, background: `linear-gradient(to right, ${ramp})` }} />
    ${quantity(high, unit, decimals)}
  </span>`;
}
