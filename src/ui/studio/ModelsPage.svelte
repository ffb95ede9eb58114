<script lang="ts">
  import { onMount } from "svelte";
  import type { CatalogueEntry } from "../../index";
  import type { Draft } from "./draft.svelte";
  import MemoryChoice from "./MemoryChoice.svelte";
  import ModelCard from "./ModelCard.svelte";
  import type { Studio } from "./studio.svelte";

  const { studio, draft }: { studio: Studio; draft: Draft } = $props();

  /** A model keeps its place as it is installed. */
  function groupOf({ size, isDemo, unavailable, source }: CatalogueEntry): string {
    if (unavailable && source === "hub") return "Not offered here";
    return isDemo ? "Demos" : size ? "Video models" : "Helpers";
  }

  const groups = $derived(
    ["Video models", "Helpers", "Demos", "Not offered here"]
      .map((name) => ({ name, entries: studio.modelList.catalogue.filter((entry) => groupOf(entry) === name) }))
      .filter(({ entries }) => entries.length > 0),
  );

  onMount(() => void studio.modelList.refresh());
</script>

<p class="muted">
  An installed model stays in this browser, and works offline. Shared parts are fetched once. You can import your own
  Wan DiT or text encoder, as safetensors, GGUF or a pickle.
  <a href="#storage">Storage</a> verifies models, and imports packs.
</p>
<div class="memory"><MemoryChoice bind:value={draft.preferences.memory} /></div>
{#each groups as { name, entries }, index (name)}
  <h3 id="group-{index}">{name}</h3>
  <ul class="cards" aria-labelledby="group-{index}">
    {#each entries as entry (entry.id)}<ModelCard {studio} {draft} {entry} />{/each}
  </ul>
{:else}
  <p>Reading the list of models…</p>
{/each}

<style>
  .memory {
    max-width: 24rem;
  }

  h3 {
    margin-top: 0.5rem;
  }

  .cards {
    grid-template-columns: repeat(auto-fill, minmax(min(100%, 21rem), 1fr));
    gap: 0.75rem;
  }
</style>
