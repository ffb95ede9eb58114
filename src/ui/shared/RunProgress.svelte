<script lang="ts">
  import { formatDuration } from "../../index";
  import ErrorNote from "./ErrorNote.svelte";
  import { PHASES, type Run } from "./run.svelte";

  interface Props {
    run: Run;
    hasPages?: boolean;
    /** Leaves out the stages, and what is said of the device. */
    isBrief?: boolean;
  }

  const { run, hasPages = false, isBrief = false }: Props = $props();

  const phases = $derived(PHASES.filter(([phase]) => run.shows(phase)));
  const facts = $derived([
    ...(run.segment ? [`Segment ${run.segment.index + 1} of ${run.segment.count}`] : []),
    ...(run.lag
      ? [`${run.lag.seconds.toFixed(1)} s behind${run.lag.listening ? `, of at most ${run.lag.limit}` : ""}`]
      : []),
    ...(run.secondsLeft === undefined || run.lag?.listening ? [] : [`About ${formatDuration(run.secondsLeft)} left`]),
  ]);

  const summary = $derived(
    {
      running:
        run.waiting ||
        (run.device ? `${run.paused ? "Paused" : "Running"} on ${run.device}.` : "Checking this device."),
      done: `Made on ${run.device}.`,
      cancelled: "Cancelled. Finished downloads and stages are kept.",
      failed: "",
    }[run.status],
  );
</script>

{#if run.status === "failed"}<ErrorNote error={run.failure} {hasPages} />{/if}

{#if run.status === "running"}
  <div class="bar">
    <p class="muted">{facts.join(" · ") || (isBrief ? summary : "")}</p>
    {#if run.lag?.listening}<button class="small" onclick={() => run.stopListening()}>Stop listening</button>{/if}
    {#if run.finishedSegments.length > 0}
      <button class="small" title="End the clip here, and keep it" onclick={() => run.job.stop()}>Stop and keep</button>
    {/if}
    <button class="small" onclick={() => run.togglePause()}>{run.paused ? "Resume" : "Pause"}</button>
    <button class="small" onclick={() => run.cancel()}>Cancel</button>
  </div>
{/if}

<ol aria-label="Stages" hidden={run.status !== "running" || isBrief}>
  {#each phases as [phase, name] (phase)}
    {const { status, share, detail } = $derived(run.phases[phase])}
    <li class={{ muted: status === "waiting" }}>
      <span id="phase-{phase}">{name}</span>
      <span class="muted detail">{detail}</span>
      <span role="progressbar" aria-labelledby="phase-{phase}" aria-valuenow={Math.round(100 * share)}>
        <span style:width="{100 * share}%"></span>
      </span>
    </li>
  {/each}
</ol>

<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<div role="status" tabindex="0" hidden={isBrief}>
  <p class="muted">{summary}</p>
  {#each run.notices as notice (notice)}
    <p class="muted">{notice}</p>
  {/each}
</div>

<style>
  ol {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr));
    gap: 0.4rem 0.75rem;
    font-size: 0.8125rem;
  }

  li {
    display: flex;
    flex-wrap: wrap;
    gap: 0.2rem 0.4rem;
    align-content: space-between;
    justify-content: space-between;
  }

  [role="progressbar"] {
    flex-basis: 100%;
  }

  .detail {
    font-variant-numeric: tabular-nums;
  }

  [role="status"] {
    max-height: 10dvh;
    overflow-y: auto;
    overflow-wrap: anywhere;
  }
</style>
