<!-- The model and its LoRAs, and the fields that few need. -->
<script lang="ts">
  import type { Snippet } from "svelte";
  import { formatBytes } from "../../index";
  import AdvancedFields from "./AdvancedFields.svelte";
  import type { Draft } from "./draft.svelte";
  import LoraFields from "./LoraFields.svelte";
  import type { Studio } from "./studio.svelte";

  interface Props {
    studio: Studio;
    draft: Draft;
    /** False for a film's shot, whose size and length are set elsewhere. */
    hasSize?: boolean;
    /** The fields that follow the model's. */
    children?: Snippet;
  }

  const { studio, draft, hasSize = true, children }: Props = $props();
</script>

<div class="field">
  <label for="model">Model</label>
  <select
    id="model"
    value={draft.model}
    onchange={({ currentTarget }) => studio.attempt(() => draft.choose(currentTarget.value))}
  >
    {#each studio.modelList.models as { id, title, downloadBytes } (id)}
      <option value={id}>{title} · {formatBytes(downloadBytes)}</option>
    {/each}
  </select>
</div>
{@render children?.()}
<LoraFields {studio} {draft} />
<details id="advanced">
  <summary>Advanced</summary>
  <AdvancedFields {draft} {hasSize} />
</details>
