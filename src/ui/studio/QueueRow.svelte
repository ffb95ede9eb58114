<script lang="ts">
  import ArrowDown from "@lucide/svelte/icons/arrow-down";
  import ArrowUp from "@lucide/svelte/icons/arrow-up";
  import X from "@lucide/svelte/icons/x";
  import { singleClick } from "../shared/clicks";
  import { titleOf } from "../shared/files";
  import type { QueuedJob } from "./gallery-store";
  import RowProgress from "./RowProgress.svelte";
  import type { Studio } from "./studio.svelte";

  interface Props {
    studio: Studio;
    job: QueuedJob;
    /** Only if there is another job to change places with. */
    onmove: ((by: number, button: HTMLElement) => unknown) | undefined;
    onretry: () => unknown;
    onremove: () => unknown;
  }

  const { studio, job, onmove, onretry, onremove }: Props = $props();
  const id = $props.id();
  /** With a server, jobs run beside the one on the stage. */
  const run = $derived((job.error ?? job.stopped) ? undefined : studio.runner.runs.get(job.id));
  const isElsewhere = $derived(studio.runner.elsewhere.has(job.id));
  const status = $derived.by(() => {
    const awaited = studio.awaitedBy(job);
    if (job.stopped) return "Stopped";
    if (isElsewhere) return `${job.paused ? "Paused" : "Running"} in another tab`;
    return awaited ? `Starts once ${awaited.title} is installed` : (job.name ?? `Seed ${job.request.seed}`);
  });
</script>

<li>
  <div>
    <p class="one-line" {id} title={job.request.prompt}>{titleOf(job.request)}</p>
    {#if run}
      <RowProgress {run} labelledBy={id} />
    {:else}
      <p class={["muted", { failed: job.error }]}>{job.error ?? status}</p>
    {/if}
  </div>
  {#if job.error ?? job.stopped}
    <button class="small" aria-describedby={id} onclick={singleClick(onretry)}>
      {job.error ? "Try again" : "Start"}
    </button>
  {:else if run?.paused}
    <button class="small" aria-describedby={id} onclick={() => run.togglePause()}>Resume</button>
  {:else if onmove && !isElsewhere && !run}
    {#each [["Move up", -1, ArrowUp], ["Move down", 1, ArrowDown]] as const as [label, by, Icon] (label)}
      <button
        class="icon"
        aria-label={label}
        aria-describedby={id}
        title={label}
        onclick={({ currentTarget }) => onmove(by, currentTarget)}
      >
        <Icon />
      </button>
    {/each}
  {/if}
  <button class="icon" aria-label="Remove" aria-describedby={id} title="Remove" onclick={singleClick(onremove)}>
    <X />
  </button>
</li>

<style>
  li {
    display: flex;
    align-items: center;
    padding: 0.35rem 0.25rem 0.35rem 0.65rem;
  }

  li:not(:first-child) {
    border-top: 1px solid var(--line);
  }

  div {
    flex: 1;
    min-width: 0;
    margin-right: 0.4rem;
  }

  .muted {
    font-size: 0.75rem;
    overflow-wrap: anywhere;
  }

  .failed {
    color: var(--warning);
  }

  .icon {
    border-color: transparent;
    color: var(--muted);
  }
</style>
