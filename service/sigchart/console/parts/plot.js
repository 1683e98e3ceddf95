// Chart.js as a component.

import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../html.js";

Chart.defaults.font.family = "Inter, system-ui, sans-serif";
Chart.defaults.color = "#4a5668";
Chart.defaults.borderColor = "#e6eaf0";

/**
 * Series of `{x, y}` points. `x` and `y` are Chart.js scales with a `title`, and `describe` puts
 * a point into words for its tooltip. It is drawn again when `of` changes.
 */
export function Plot({ of, label, series, x, y, describe }) {
  const canvas = useRef(null);
  useLayoutEffect(() => {
    const axis = ({ title, ...scale }) => ({ title: { display: true, text: title }, ...scale });
    const chart = new Chart(canvas.current, {
      type: "scatter",
      data: { datasets: series },
      options: {
        animation: false,
        maintainAspectRatio: false,
        locale: "en",
        interaction: { mode: "nearest", intersect: false },
        events: describe ? undefined : [],
        scales: { x: axis(x), y: axis(y) },
        plugins: {
          legend: {
            display: series.some((each) => each.label),
            align: "end",
            labels: { boxWidth: 14, boxHeight: 2 },
          },
          tooltip: { callbacks: { label: (item) => describe(item.raw, item.dataset.label) } },
        },
      },
    });
    return () => chart.destroy();
  }, [of]);
  return html`<div class="plot"><canvas ref=${canvas} role="img" aria-label=${label} /></div>`;
}

export const line = (label, colour, data, more) => ({
  label,
  data,
  showLine: true,
  borderColor: colour,
  backgroundColor: colour,
  borderWidth: 2,
  ...more,
});
