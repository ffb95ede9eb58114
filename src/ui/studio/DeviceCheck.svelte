<!-- "Check this device". The address #device starts it, so that an error can link here. -->
<script lang="ts">
  import { onMount } from "svelte";
  import { toTabreelError, type DeviceReport, type Tabreel } from "../../index";
  import { countOf } from "./message";
  import { loadPreferences } from "./preferences";

  const { reel }: { reel: Tabreel } = $props();

  const MARKS = { ok: ["✓", "Fine"], warning: ["!", "Warning"], failure: ["✕", "Failure"] };
  let section: HTMLElement;
  let running = $state.raw<AbortController>();
  let report = $state.raw<DeviceReport>();
  let status = $state("");
  let error = $state("");
  let showsText = $state(false);
  const topics = $derived([...new Set(report?.findings.map(({ topic }) => topic))]);

  function verdictOf({ findings }: DeviceReport): string {
    if (findings.some(({ level }) => level === "failure")) return "This device cannot make clips as it is set up.";
    const warnings = findings.filter(({ level }) => level === "warning").length;
    if (warnings === 0) return "This device can make clips.";
    return `This device can make clips, with ${countOf(warnings, "warning")}.`;
  }

  async function check(retest: boolean): Promise<void> {
    if (running) return;
    const { signal } = (running = new AbortController());
    const { backend, precision, kernels, memory } = loadPreferences();
    error = "";
    status = retest
      ? "Testing again, once no clip is being made. It can take a minute."
      : "Checking. The first time can take a minute.";
    try {
      report = await reel.checkDevice({ backend, precision, kernels, memory, retest, signal });
      status = verdictOf(report);
    } catch (thrown) {
      status = signal.aborted ? "Cancelled." : "";
      if (!signal.aborted) error = toTabreelError(thrown).detail;
    }
    running = undefined;
  }

  async function copy({ text }: DeviceReport): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      status = "Copied. It holds no prompts.";
    } catch {
      showsText = true;
      status = "The browser refused to copy. Select the text below instead.";
    }
  }

  function followAddress(): void {
    if (location.hash !== "#device") return;
    section.scrollIntoView();
    void check(false);
  }

  onMount(() => {
    followAddress();
    return () => running?.abort();
  });
</script>

<svelte:window onhashchange={followAddress} />

<section class="card stack" aria-labelledby="device-check" bind:this={section}>
  <h3 id="device-check">Device check</h3>
  <p class="muted">
    See which GPU is in use, what works here, and what would make it faster. Nothing is sent anywhere.
  </p>
  <div class="buttons">
    <button class={{ primary: !report }} aria-disabled={!!running} onclick={() => check(false)}>
      Check this device
    </button>
    {#if report}
      <button aria-disabled={!!running} onclick={() => check(true)}>Run the self-test again</button>
      <button onclick={() => report && copy(report)}>Copy for a bug report</button>
    {/if}
    {#if running}<button onclick={() => running?.abort()}>Cancel</button>{/if}
  </div>
  <p class="verdict" role="status">{status}</p>
  {#if error}<p class="error" role="alert">The check did not finish: {error}</p>{/if}

  {#if report}
    <dl aria-busy={!!running}>
      {#each topics as topic (topic)}
        <div>
          <dt>{topic}</dt>
          <dd>
            {#each report.findings.filter((finding) => finding.topic === topic) as finding (finding)}
              {const [mark, name] = MARKS[finding.level]}
              <p><span class={finding.level} role="img" aria-label={name}>{mark}</span>{finding.message}</p>
            {/each}
          </dd>
        </div>
      {/each}
      {#if report.advice.length > 0}
        <div>
          <dt>For more speed</dt>
          <dd>
            {#each report.advice as line (line)}<p><span aria-hidden="true">→</span>{line}</p>{/each}
          </dd>
        </div>
      {/if}
    </dl>
    <details bind:open={showsText}>
      <summary>As text</summary>
      <pre>{report.text}</pre>
    </details>
  {/if}
</section>

<style>
  .verdict {
    font-weight: 600;
  }

  .verdict:empty {
    position: absolute;
  }

  dl > div {
    display: flex;
    flex-wrap: wrap;
    gap: 0.25rem 1rem;
    padding-block: 0.6rem;
    border-top: 1px solid var(--line);
  }

  dt {
    flex: 0 0 8rem;
    font-weight: 600;
  }

  dd {
    display: grid;
    flex: 1 1 18rem;
    gap: 0.25rem;
  }

  dd p {
    display: flex;
    gap: 0.5rem;
    overflow-wrap: anywhere;
  }

  dd span {
    flex: 0 0 1rem;
    color: var(--muted);
    font-weight: 700;
    text-align: center;
  }

  dd :is(.warning, .failure) {
    color: var(--warning);
  }

  pre {
    font-size: 0.8125rem;
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
</style>
