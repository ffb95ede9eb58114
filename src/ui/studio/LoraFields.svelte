<script lang="ts">
  import Slider from "../editor/Slider.svelte";
  import FileButton from "../shared/FileButton.svelte";
  import type { Draft } from "./draft.svelte";
  import type { Studio } from "./studio.svelte";

  const { studio, draft }: { studio: Studio; draft: Draft } = $props();
  const stored = $derived(studio.modelList.loras);
  const unused = $derived(stored.filter(({ sha256 }) => !draft.loras.some((used) => used.sha256 === sha256)));

  function add(files: File[]): Promise<void> {
    return studio.attempt(async () => {
      for (const file of files) draft.useLora(await studio.addLora(file));
    });
  }
</script>

<div class="stack tight" role="group" aria-labelledby="loras">
  <div class="bar">
    <p><strong id="loras">LoRAs</strong> <span class="muted">{draft.loras.length > 0 ? "" : "None"}</span></p>
    <div class="buttons">
      {#each unused as lora (lora.sha256)}
        <button type="button" class="small one-line" onclick={() => draft.useLora(lora)}>Use {lora.name}</button>
      {/each}
      <FileButton label="Add a LoRA" accept=".safetensors" multiple onfiles={add} />
    </div>
  </div>
  {#each draft.loras as lora, index (index)}
    {const words = $derived(stored.find(({ sha256 }) => sha256 === lora.sha256)?.triggerWords)}
    <div class="card bar">
      <Slider
        label={lora.name}
        min={Math.min(-1, lora.strength)}
        max={Math.max(2, lora.strength)}
        step={0.05}
        bind:value={lora.strength}
      />
      <button type="button" class="small" onclick={() => draft.loras.splice(index, 1)}>Remove</button>
      {#if words}<p class="muted words">Trigger words: {words.join(", ")}</p>{/if}
    </div>
  {/each}
</div>

<style>
  .stack {
    overflow-wrap: anywhere;
  }

  strong {
    font-size: 0.8125rem;
    font-weight: 550;
  }

  .words {
    flex-basis: 100%;
  }

  .one-line {
    display: block;
    max-width: 12rem;
  }
</style>
