<script lang="ts">
  import type { Attachment } from "svelte/attachments";
  import { MediaQuery } from "svelte/reactivity";
  import uPlot from "uplot";
  import "uplot/dist/uPlot.min.css";

  interface Props {
    title: string;
    /** What the points are counted in, such as steps. */
    across: string;
    points: [x: number, y: number][];
  }

  const { title, across, points }: Props = $props();

  const HEIGHT = 130;
  const brief = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  let chart = $state.raw<uPlot>();
  let width = $state(0);

  const draw: Attachment<HTMLElement> = (element) => {
    // A canvas cannot read the theme's colours, so the element carries them.
    const colour = (property: "color" | "borderTopColor" | "caretColor") => (): string =>
      getComputedStyle(element)[property];
    const axis = {
      stroke: colour("color"),
      grid: { stroke: colour("borderTopColor"), width: 1 },
      ticks: { show: false },
    };
    const options: uPlot.Options = {
      width: element.clientWidth,
      height: HEIGHT,
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false } },
      axes: [
        { ...axis, size: 22, incrs: [1, 2, 5, 10, 20, 50] },
        { ...axis, size: 48, space: 24 },
      ],
      series: [{}, { stroke: colour("caretColor"), width: 2, points: { fill: colour("caretColor") } }],
    };
    const made = (chart = new uPlot(options, [[], []], element));
    return () => made.destroy();
  };

  const dark = new MediaQuery("prefers-color-scheme: dark");
  $effect(() => {
    void dark.current;
    chart?.redraw();
  });
  $effect(() => chart?.setData([points.map(([x]) => x), points.map(([, y]) => y)]));
  $effect(() => void (width > 0 && chart?.setSize({ width, height: HEIGHT })));
</script>

<figure class="card">
  <figcaption class="bar">
    <span>{title} <span class="muted">by {across}</span></span>
    <strong>{points.length > 0 ? brief(points[points.length - 1][1]) : "–"}</strong>
  </figcaption>
  <div
    role="img"
    aria-label="{title}: {points.map(([, y]) => brief(y)).join(', ')}"
    bind:clientWidth={width}
    {@attach draw}
  ></div>
</figure>

<style>
  figure {
    min-width: 0;
  }

  div {
    overflow: hidden;
    border: 0 solid var(--line);
    color: var(--muted);
    caret-color: var(--accent);
  }
</style>
