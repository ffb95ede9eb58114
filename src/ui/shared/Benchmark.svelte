<script lang="ts">
  import { formatBytes, formatDuration, toTabreelError, type GenerateRequest } from "../../index";
  import KernelTable, { giga } from "./KernelTable.svelte";
  import { benchmark, type BenchmarkReport } from "../../client/benchmark";
  import { formatSize } from "./wording";

  let backend = $state<GenerateRequest["backend"]>("auto");
  let kernels = $state<NonNullable<GenerateRequest["kernels"]>>("auto");
  let copied = $state("");
  let running = $state<AbortController>();
  let status = $state("");
  let notices = $state<string[]>([]);
  let error = $state("");
  let report = $state.raw<BenchmarkReport>();

  async function run(): Promise<void> {
    const abort = (running = new AbortController());
    copied = "";
    report = undefined;
    error = "";
    notices = [];
    status = "Testing and timing this device's kernels…";
    try {
      report = await benchmark({ backend, kernels }, abort.signal, (event) => {
        if (event.type === "notice") notices.push(event.message);
        if (event.type === "device") status = `Timing a block on ${event.description}…`;
      });
      status = `Measured on ${report.device}.`;
    } catch (thrown) {
      status = abort.signal.aborted ? "Cancelled." : "";
      if (!abort.signal.aborted) error = toTabreelError(thrown).message;
    }
    running = undefined;
  }

  async function copy(): Promise<void> {
    copied = await navigator.clipboard.writeText(JSON.stringify(report, null, 2)).then(
      () => "Copied.",
      () => "The browser refused to copy. The same text is under “As JSON”.",
    );
  }
</script>

<main class="stack">
  <h1>Benchmark</h1>
  <p>
    See what Wan would take on this device. It runs the real model's graphs over made-up weights, so it downloads no
    model, and it sends the result nowhere. <a href="./">Back to Tabreel</a>
  </p>
  <div class="controls">
    <label for="backend">Run on</label>
    <select id="backend" bind:value={backend}>
      <option value="auto">Automatic</option>
      <option value="webgpu">WebGPU</option>
      <option value="wasm">CPU (wasm)</option>
    </select>
    <label for="kernels">Kernels</label>
    <select id="kernels" bind:value={kernels}>
      <option value="auto">Automatic</option>
      <option value="own">Tabreel's own</option>
      <option value="onnxruntime">onnxruntime's</option>
    </select>
    <button class="primary" disabled={!!running} onclick={run}>Run the benchmark</button>
    <button disabled={!running} onclick={() => running?.abort()}>Cancel</button>
    <button disabled={!report} onclick={copy}>Copy</button>
  </div>
  <div class="stack" role="status">
    <p class="muted">{status} {copied}</p>
    {#each notices as notice (notice)}<p class="note">{notice}</p>{/each}
  </div>
  {#if error}<p class="error" role="alert">{error}</p>{/if}

  {#if report}
    {const { block } = $derived(report)}
    <table>
      <caption>Estimates for a four-step clip</caption>
      <thead><tr><th>Clip</th><th>Time</th><th>Memory</th></tr></thead>
      <tbody>
        {#each report.clips as { size, frames, memoryBytes, estimatedSeconds } (`${size} ${frames}`)}
          <tr>
            <td>{formatSize(size)}, {frames} frames</td>
            <td>{formatDuration(estimatedSeconds)}</td>
            <td>{formatBytes(memoryBytes)}</td>
          </tr>
        {/each}
      </tbody>
    </table>
    <table>
      <caption>Estimates for the other models, on a 480p clip of two seconds unless a row says otherwise</caption>
      <thead><tr><th>From</th><th>Time</th><th>Memory</th></tr></thead>
      <tbody>
        {#each report.modes as { name, memoryBytes, estimatedSeconds } (name)}
          <tr><td>{name}</td><td>{formatDuration(estimatedSeconds)}</td><td>{formatBytes(memoryBytes)}</td></tr>
        {/each}
      </tbody>
    </table>
    <table>
      <caption>Estimates for Wan 2.2 5B, in three steps</caption>
      <thead><tr><th>Clip</th><th>TFLOP</th><th>Time</th><th>Memory</th></tr></thead>
      <tbody>
        {#each report.wan5b as { size, frames, teraflops, memoryBytes, estimatedSeconds } (size)}
          <tr>
            <td>{formatSize(size)}, {frames} frames</td>
            <td>{teraflops.toLocaleString("en")}</td>
            <td>{formatDuration(estimatedSeconds)}</td>
            <td>{formatBytes(memoryBytes)}</td>
          </tr>
        {:else}
          <tr><td colspan="4">It does not fit this device.</td></tr>
        {/each}
      </tbody>
    </table>
    <p>
      One DiT block at {block.tokens.toLocaleString("en")} tokens took {block.seconds.toPrecision(2)} s, which is
      {giga(block.flopsPerSecond)} GFLOP/s. Its estimate was {block.estimatedSeconds.toPrecision(2)} s.
    </p>
    <table>
      <caption>Kernels that gave right results, in GFLOP/s</caption>
      <thead><tr><th>Variant</th><th>Matmul</th><th>Attention</th><th>Convolution</th></tr></thead>
      <tbody>
        {#each report.variants as { name, rates } (name)}
          <tr>
            <td>{name}</td>
            <td>{giga(rates.product)}</td>
            <td>{giga(rates.attention)}</td>
            <td>{giga(rates.convolution)}</td>
          </tr>
        {/each}
      </tbody>
    </table>
    {#if report.kernels}<KernelTable report={report.kernels} />{/if}
    <details>
      <summary>As JSON</summary>
      <pre>{JSON.stringify(report, null, 2)}</pre>
    </details>
  {/if}
</main>

<style>
  main {
    max-width: 46rem;
    margin-inline: auto;
    padding: 1.5rem 1.25rem;
  }

  h1 {
    font-size: 1.6rem;
  }

  .controls {
    display: flex;
    flex-wrap: wrap;
    gap: 0.5rem;
    align-items: center;
  }

  main :global(table) {
    border-collapse: collapse;
    font-variant-numeric: tabular-nums;
  }

  main :global(caption) {
    font-weight: 600;
    text-align: left;
  }

  main :global(:is(th, td)) {
    padding: 0.35rem 0.25rem;
    border-bottom: 1px solid var(--line);
    text-align: right;
  }

  main :global(:is(th, td):first-child) {
    text-align: left;
  }

  pre {
    white-space: pre-wrap;
  }
</style>
