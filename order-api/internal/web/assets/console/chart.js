import { h } from "../lib/dom.js";

const gridLines = 4;
const timeLabels = 4;

/** The smallest round step of which gridLines reach the peak. */
function stepFor(peak) {
  const least = Math.max(1, peak / gridLines);
  const magnitude = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 3, 5, 10].find((factor) => factor * magnitude >= least) * magnitude;
}

/** A bar chart in plain elements, so that it fits any width. A series is { name, label, value(bucket) }. */
export function chart({ title, note, buckets, series, formatValue, formatTime, whenEmpty }) {
  const step = stepFor(Math.max(...buckets.flatMap((bucket) => series.map(({ value }) => value(bucket)))));
  const reading = (bucket) => [formatTime(bucket.start), ...series.map(({ label, value }) => `${label}: ${formatValue(value(bucket))}`)].join("\n");
  const bar = (bucket, { name, value }) => h(`span.${name}`, { "--height": value(bucket) / (step * gridLines), "data-zero": value(bucket) === 0 });
  const labelled = Array.from({ length: timeLabels }, (_, i) => buckets[Math.round((i * (buckets.length - 1)) / (timeLabels - 1))]);
  return h("figure.card.chart",
    h("figcaption.spread", h("div", h("h2", title), h("small", note)), h("ul.legend", series.map(({ name, label }) => h(`li.${name}`, label)))),
    h("div.plot", { role: "img", "aria-label": whenEmpty || title },
      h("div.scale", Array.from({ length: gridLines + 1 }, (_, i) => h("span", i === gridLines ? "0" : !whenEmpty && formatValue(step * (gridLines - i))))),
      h("div.bars", whenEmpty ? h("p", whenEmpty) : buckets.map((bucket) => h("div", { title: reading(bucket) }, series.map((one) => bar(bucket, one))))),
      h("div.times", labelled.map(({ start }) => h("span", formatTime(start))))));
}
