<!-- This tab's latest job: its preview or its clip, its progress and its metrics. -->
<script lang="ts">
  import Clapperboard from "@lucide/svelte/icons/clapperboard";
  import type { Size } from "../../core/tensor";
  import type { Clip } from "../../index";
  import { singleClick } from "../shared/clicks";
  import RunProgress from "../shared/RunProgress.svelte";
  import Screen from "../shared/Screen.svelte";
  import type { Draft } from "./draft.svelte";
  import type { Studio } from "./studio.svelte";

  interface Props {
    studio: Studio;
    draft: Draft;
    /** False while the stage shows the source. A job's progress or failure shows all the same. */
    showsScreen: boolean;
    onexport: (clip: Clip, size?: Size) => void;
    onaddtofilm: (clip: Clip) => void;
  }

  const { studio, draft, showsScreen, onexport, onaddtofilm }: Props = $props();
  const { run } = $derived(studio.runner);
  let showsMetrics = $state(false);
</script>

{#if showsScreen}
  <Screen {run}>
    {#snippet empty()}
      <div class="empty">
        <Clapperboard strokeWidth={1.25} />
        <h2>What would you like to see?</h2>
        <p>Describe a scene, or drop a picture or a clip here to start from.</p>
      </div>
    {/snippet}
    {#snippet actions(clip)}
      {const size = $derived(draft.exportSize)}
      <button class="small" onclick={singleClick(() => onaddtofilm(clip))}>Add to film</button>
      <button class={["small", { primary: size }]} onclick={() => onexport(clip, size)}>
        Export{size ? ` at ${size.width}×${size.height}` : ""}…
      </button>
    {/snippet}
  </Screen>
{/if}
{#if run && (showsScreen || run.status !== "done")}
  <div class="progress">
    <div class="stack"><RunProgress {run} hasPages /></div>
    <button class="small" aria-expanded={showsMetrics} onclick={() => (showsMetrics = !showsMetrics)}>Metrics</button>
  </div>
  {#if showsMetrics}
    {#await import("./Metrics.svelte") then { default: Metrics }}<Metrics reel={studio.reel} {run} />{/await}
  {/if}
{/if}

<style>
  .empty {
    padding: 1.5rem;
  }

  .empty :global(svg.lucide) {
    font-size: 2.5rem;
    color: #ff8a66;
  }

  h2 {
    font-size: 1.35rem;
    color: #eeeef0;
  }

  .progress {
    display: grid;
    grid-template-columns: minmax(0, 1fr) auto;
    gap: 0.5rem;
    align-items: start;
  }

  .stack {
    gap: 0.4rem;
  }
</style>
