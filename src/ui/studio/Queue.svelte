<script lang="ts">
  import { tick } from "svelte";
  import { singleClick } from "../shared/clicks";
  import BatchStatus from "./BatchStatus.svelte";
  import ConfirmButton from "./ConfirmButton.svelte";
  import { countOf } from "./message";
  import QueueRow from "./QueueRow.svelte";
  import type { Studio } from "./studio.svelte";
  import UnsavedClip from "./UnsavedClip.svelte";

  const { studio }: { studio: Studio } = $props();
  const { queue, runner } = $derived(studio);

  /** A batch can have 10,000 jobs. */
  const FIRST_ROWS = 10;
  const MORE_ROWS = 50;
  let rows = $state(FIRST_ROWS);
  let panel = $state<HTMLElement>();

  const jobs = $derived(queue.jobs.filter(({ id }) => id !== runner.runningId));
  const failed = $derived(jobs.filter(({ error }) => error).length);
  const stopped = $derived(jobs.filter(({ stopped }) => stopped).length);
  const unstarted = $derived(jobs.filter(({ id, error, stopped }) => error ?? stopped ?? !runner.runs.has(id)));
  const started = $derived(jobs.length - unstarted.length);
  const summary = $derived(
    Object.entries({ "more under way": started, waiting: unstarted.length - failed - stopped, stopped, failed })
      .flatMap(([state, count]) => (count > 0 ? `${count.toLocaleString("en")} ${state}` : []))
      .join(" · "),
  );

  const shown = $derived(rows + started);

  /** The ends wrap round, so that the button is never disabled under the keyboard's focus. */
  async function move(index: number, by: number, button: HTMLElement): Promise<void> {
    const other = unstarted.at((unstarted.indexOf(jobs[index]) + by) % unstarted.length);
    if (other) await queue.swap(jobs[index].id, other.id);
    await tick();
    if (button.isConnected) button.focus();
    else await change(tick());
  }

  /** If the change takes the pressed button away, the focus goes to the row that is then at `index`. */
  async function change(work: Promise<void>, index = 0): Promise<void> {
    await work.catch((error: unknown) => studio.showError(error));
    await tick();
    if (document.activeElement !== document.body) return;
    const buttons = [...(panel?.querySelectorAll<HTMLElement>("li > button:last-child") ?? [])];
    // With no row left it goes to the prompt, unless that would bring up a phone's keyboard.
    const prompt = matchMedia("(pointer: fine)").matches ? document.querySelector("textarea") : undefined;
    (buttons[index] ?? buttons.at(-1) ?? prompt)?.focus();
  }

  function showMore(): Promise<void> {
    const firstNew = shown;
    rows += MORE_ROWS;
    return change(tick(), firstNew);
  }

  async function clear(): Promise<void> {
    const all = queue.jobs;
    await queue.remove(all);
    studio.offerUndo(`Removed ${countOf(all.length, "job")}.`, () => queue.add(all, "first"));
  }
</script>

{#if studio.saver.unsaved}<UnsavedClip {studio} clip={studio.saver.unsaved.clip} />{/if}
<BatchStatus {studio} />
{#if jobs.length > 0}
  <div class="stack tight" bind:this={panel}>
    <div class="heading">
      <h2 id="queue">Queue</h2>
      <p class="muted">{summary}</p>
    </div>
    {#if !queue.isStored}
      <p class="note">The browser did not store the latest changes to the queue, so a reload would lose them.</p>
    {/if}
    {#if failed > 0 && stopped > 0}
      <p class="note">A job failed, and the others were stopped. Mend the cause, and then retry them all.</p>
    {/if}
    {#if runner.activity}<p class="muted">{runner.activity}</p>{/if}
    {#if queue.jobs.length > 1}
      <div class="buttons">
        {#if failed + stopped < queue.jobs.length}
          <button class="small" onclick={singleClick(() => change(queue.stop(queue.jobs)))}>Stop all</button>
        {/if}
        {#if failed > 0}
          <button class="small" onclick={singleClick(() => change(queue.resume(jobs)))}>Retry all</button>
        {/if}
        {#if stopped > 0}
          <button class="small" onclick={singleClick(() => change(queue.resume(jobs.filter((job) => job.stopped))))}>
            {failed > 0 ? "Start the rest" : "Start all"}
          </button>
        {/if}
        <ConfirmButton
          label="Clear"
          question="Clear the queue?"
          detail="This removes every job, and ends any that is running. Finished clips stay in the gallery."
          answer="Remove {countOf(queue.jobs.length, 'job')}"
          onconfirm={() => change(clear())}
        />
      </div>
    {/if}
    <ol class="card" aria-labelledby="queue">
      {#each jobs.slice(0, shown) as job, index (job.id)}
        <QueueRow
          {studio}
          {job}
          onmove={unstarted.length > 1 ? (by, button) => move(index, by, button) : undefined}
          onretry={() => change(queue.resume([job]), index)}
          onremove={() => change(queue.remove([job]), index)}
        />
      {/each}
    </ol>
    {#if jobs.length > shown}
      <button class="small" onclick={showMore}>
        Show {Math.min(MORE_ROWS, jobs.length - shown)} more
      </button>
    {/if}
  </div>
{/if}

<style>
  .heading {
    display: flex;
    flex-wrap: wrap;
    gap: 0 0.6rem;
    align-items: baseline;
  }

  h2 {
    font-size: 0.875rem;
  }

  ol {
    padding: 0;
  }
</style>
