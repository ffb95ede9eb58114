<!-- Offers Wan 2.2 5B on a GPU that has the memory to hold it, and runs it in a fair time. -->
<script lang="ts">
  import { singleClick } from "../shared/clicks";
  import { describeEstimate, needsWarning } from "../shared/wording";
  import type { Draft } from "./draft.svelte";
  import type { Studio } from "./studio.svelte";

  const { studio, draft }: { studio: Studio; draft: Draft } = $props();

  const ID = "wan-5b";
  /** With less, much of its DiT is read again for each pass. */
  const GIGABYTES = 8;

  const entry = $derived(studio.modelList.catalogue.find(({ id, unavailable }) => id === ID && !unavailable));
  const hasRoom = $derived((draft.preferences.memory ?? 0) >= GIGABYTES);
  const isSuggested = $derived(entry && !draft.model.startsWith(ID));
  const estimate = $derived(isSuggested && hasRoom ? studio.estimates.of(ID, draft.preferences) : undefined);
</script>

{#if entry && estimate && !needsWarning(estimate)}
  <p class="note">
    <strong>{entry.title}</strong> makes 720p at 24 fps. {describeEstimate(estimate)}
    {#if entry.ready}
      <button class="small" onclick={singleClick(() => studio.attempt(() => draft.choose(ID)))}>Use it</button>
    {:else}
      Install it from the <a href="#models">list of models</a>.
    {/if}
  </p>
{/if}
