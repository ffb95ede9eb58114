<script lang="ts">
  import { logError } from "../../core/debug-log";
  import type { Metric, Stage, Tabreel } from "../../index";
  import { sum } from "../../core/tensor";
  import { withoutInputs, withoutPrompts } from "../../request/options";
  import { saveFile } from "../shared/files";
  import type { Run } from "../shared/run.svelte";
  import Chart from "./Chart.svelte";

  const { reel, run }: { reel: Tabreel; run: Run } = $props();

  const STAGES: Record<Stage, string> = {
    enhance: "Enhance",
    text: "Text",
    audio: "Audio",
    picture: "Picture",
    encode: "Encode",
    denoise: "Denoise",
    decode: "Decode",
  };
  const stages = $derived(Object.entries(STAGES).filter(([stage]) => run.shows(stage as Stage)));
  let weightNorms = $state.raw<number[]>([]);

  const named = (name: Metric["name"]): Metric[] => run.metrics.filter((metric) => metric.name === name);

  /** Each segment counts its steps from one, and the charts go on counting. */
  function byStep(name: Metric["name"], unit = 1): [number, number][] {
    const ofSteps = named(name).filter(({ step }) => step !== undefined);
    return ofSteps.map(({ value }, index) => [(ofSteps[0].step ?? 1) + index, value / unit]);
  }

  function timeOf(stage: string): string {
    const times = named("stageSeconds").filter((metric) => metric.stage === stage);
    if (times.length > 0) return `${sum(times.map(({ value }) => value)).toFixed(1)} s`;
    return named("cacheHits").some((metric) => metric.stage === stage) ? "Cached" : "–";
  }

  const downloaded = $derived(run.phases.download.status === "done");
  $effect(() => {
    weightNorms = [];
    if (!downloaded) return;
    const abort = new AbortController();
    // The chart stays empty if this fails, and the job will say why.
    reel.weightNorms(run.request.model ?? "starter", { signal: abort.signal }).then(
      (norms) => (weightNorms = norms),
      (error: unknown) => abort.signal.aborted || logError("The weights' norms were not read", error),
    );
    return () => abort.abort();
  });

  function exportJson(): void {
    const request = withoutInputs(withoutPrompts(run.request));
    const json = JSON.stringify({ request, device: run.device, metrics: run.metrics, weightNorms }, null, 2);
    saveFile(new Blob([json], { type: "application/json" }), "tabreel-metrics.json");
  }
</script>

<section class="stack" aria-label="Metrics">
  <div class="bar">
    <dl>
      {#each stages as [stage, name] (stage)}
        <div>
          <dt class="muted">{name}</dt>
          <dd>{timeOf(stage)}</dd>
        </div>
      {/each}
      <div>
        <dt class="muted">Cache hits</dt>
        <dd>{named("cacheHits").length}</dd>
      </div>
    </dl>
    <button class="small" onclick={exportJson}>Export JSON</button>
  </div>
  <div class="charts">
    <Chart title="Seconds" across="step" points={byStep("stepSeconds")} />
    <Chart title="GPU megabytes" across="step" points={byStep("gpuBytes", 1e6)} />
    <Chart title="Latent norm" across="step" points={byStep("latentNorm")} />
    <Chart title="Velocity norm" across="step" points={byStep("velocityNorm")} />
    <Chart title="Weight norm" across="layer" points={weightNorms.map((norm, layer) => [layer + 1, norm])} />
  </div>
</section>

<style>
  dl {
    display: flex;
    flex-wrap: wrap;
    gap: 0 1.5rem;
  }

  .bar > dl {
    flex-basis: 18rem;
  }

  dd {
    font-weight: 600;
  }

  .charts {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(min(100%, 16rem), 1fr));
    gap: 0.6rem;
  }
</style>
