<script lang="ts">
  import type { Ability, CatalogueEntry, Manifest } from "../../index";
  import { takes } from "../../models/families";
  import { bestFor } from "./model-choice";

  const { manifest, catalogue }: { manifest: Manifest; catalogue: CatalogueEntry[] } = $props();

  function offers(ability: Ability): boolean {
    const entry = bestFor(catalogue, ability);
    return entry !== undefined && !entry.ready && !entry.unavailable;
  }
</script>

{#if manifest.demo && !takes(manifest, "prompt")}
  <p class="note">
    {manifest.description} It knows only faces in its own style. {#if offers("speech")}
      For real portraits, install <strong>FlashHead</strong> from the <a href="#models">list of models</a>.
    {/if}
  </p>
{:else if manifest.demo}
  <div class="note stack tight">
    <p>{manifest.description}</p>
    <dl>
      {#each Object.entries(manifest.demo.words) as [kind, words] (kind)}
        <dt>{kind}</dt>
        <dd>{words.join(", ")}</dd>
      {/each}
    </dl>
    {#if offers("text")}
      <p>
        For real video from any text, install <strong>Wan 2.1</strong> from the <a href="#models">list of models</a>.
      </p>
    {/if}
  </div>
{:else}
  <p class="muted">{manifest.description}</p>
{/if}

<style>
  dl {
    display: grid;
    grid-template-columns: auto 1fr;
    gap: 0 1rem;
  }

  dt {
    color: var(--muted);
  }
</style>
