<!-- A shot's takes, which play side by side and in step. -->
<script lang="ts">
  import Close from "@lucide/svelte/icons/x";
  import { untrack } from "svelte";
  import { prefersReducedMotion } from "svelte/motion";
  import Screen from "../shared/Screen.svelte";
  import type { Studio } from "../studio/studio.svelte";
  import ClipFrame from "./ClipFrame.svelte";
  import type { FilmEditor } from "./film-editor.svelte";
  import { Playhead } from "./playhead.svelte";
  import type { Take } from "./shots";
  import Transport from "./Transport.svelte";

  const { studio, editor }: { studio: Studio; editor: FilmEditor } = $props();
  const shot = $derived(editor.selected);
  const group = $props.id();

  const playhead = new Playhead(() => Math.max(0, ...shot.takes.map(({ footage }) => footage?.seconds ?? 0)), true);
  playhead.isPlaying = untrack(() => !prefersReducedMotion.current);

  function describe({ id, job, clip }: Take): string {
    if (clip) return "Its clip is not readable yet";
    if (studio.runner.runs.get(id)?.clip) return "Made. It waits for the jobs before it";
    return job?.error ?? "Waiting in the queue";
  }

  function remove({ id, job }: Take): void {
    editor.removeTake(shot, id);
    if (job) void studio.attempt(() => studio.queue.remove([job]));
  }
</script>

<div class="takes" role="radiogroup" aria-label="Takes of shot {editor.selectedIndex + 1}">
  {#each shot.takes as take, index (take.id)}
    {const { footage } = $derived(take)}
    {const run = $derived(studio.runner.runs.get(take.id))}
    <div class="take">
      <div class="picture">
        {#if footage}
          <ClipFrame
            clip={footage.clip}
            time={footage.opening + Math.min(playhead.time, footage.seconds - 0.002) + 0.001}
            isPlaying={playhead.isPlaying && playhead.time < footage.seconds}
            fit="contain"
          />
        {:else if run?.status === "running"}
          <Screen {run} />
        {:else}
          <p>{describe(take)}</p>
        {/if}
      </div>
      <label>
        <input
          type="radio"
          name={group}
          disabled={!footage}
          checked={take.id === shot.chosen?.id}
          onchange={() => editor.chooseTake(shot, take.id)}
        />
        Take {index + 1}
      </label>
      <button
        class="icon"
        aria-label="Remove take {index + 1}"
        title="Its clip stays in the gallery"
        onclick={() => remove(take)}
      >
        <Close />
      </button>
    </div>
  {/each}
</div>
{#if shot.chosen}<Transport {playhead} subject="the takes" />{/if}

<style>
  .takes {
    display: flex;
    flex: 1;
    gap: 0.5rem;
    min-height: 14rem;
    overflow-x: auto;
  }

  .take {
    position: relative;
    display: grid;
    flex: 1 0 9.5rem;
    grid-template: 1fr auto / 1fr auto;
    overflow: hidden;
    border: 2px solid var(--line);
    border-radius: var(--radius);
    background: var(--card);
  }

  .take:has(:checked) {
    border-color: var(--accent);
  }

  .picture {
    position: relative;
    display: grid;
    grid-column: 1 / -1;
    place-items: center;
    color: #a5a5b0;
    background: var(--screen);
  }

  .takes .take .picture > :global(.screen) {
    position: absolute;
    height: 100%;
    min-height: 0;
    max-height: none;
    aspect-ratio: auto;
    text-align: center;
  }

  p {
    padding: 0.75rem;
    font-size: 0.8125rem;
    text-align: center;
    overflow-wrap: anywhere;
  }

  label {
    display: flex;
    gap: 0.45rem;
    align-items: center;
    padding-inline: 0.6rem;
    font-weight: 550;
  }

  /* The whole of a finished take chooses it. */
  label:has(:enabled)::after {
    position: absolute;
    inset: 0;
    cursor: pointer;
    content: "";
  }

  input,
  button {
    z-index: 1;
  }

  button {
    border: none;
    outline-offset: -2px;
  }
</style>
