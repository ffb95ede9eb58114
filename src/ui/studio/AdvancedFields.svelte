<script lang="ts">
  import { familyOf } from "../../models/families";
  import Select from "../shared/Select.svelte";
  import type { Draft } from "./draft.svelte";
  import MemoryChoice from "./MemoryChoice.svelte";
  import OptionField from "./OptionField.svelte";

  const { draft, hasSize }: { draft: Draft; hasSize: boolean } = $props();
  const { manifest, fields, preferences } = $derived(draft);

  const DECODERS = [
    ["tiny", "Tiny: fast"],
    ["full", "Full: sharper, slower, one more download"],
  ] as const;
  const ENCODERS = [
    [undefined, "Full: exact"],
    ["tiny", "Tiny: fast, and fits 2 GB"],
  ] as const;
  const BACKENDS = [
    ["auto", "Auto"],
    ["webgpu", "WebGPU"],
    ["wasm", "CPU"],
  ] as const;
  const PRECISIONS = [
    ["auto", "Auto"],
    ["fp32", "fp32"],
    ["fp16", "fp16"],
    ["int8", "int8"],
  ] as const;
  const KERNELS = [
    [undefined, "Auto"],
    ["own", "Tabreel"],
    ["onnxruntime", "onnxruntime"],
  ] as const;
</script>

<div class="stack">
  <div class="fields two-columns">
    {#if hasSize}
      <label class="field">Width <input type="number" bind:value={fields.width} /></label>
      <label class="field">Height <input type="number" bind:value={fields.height} /></label>
      <label class="field">Frames <input type="number" bind:value={fields.frames} /></label>
    {/if}
    <label class="field">Steps <input type="number" bind:value={fields.steps} /></label>
    <label class="field">Guidance <input type="number" step="any" bind:value={fields.guidance} /></label>
    <label class="field">Seed <input type="number" placeholder="Random" bind:value={fields.seed} /></label>
    <label class="field">
      Frame rate <input type="number" placeholder={String(manifest?.fps ?? "")} bind:value={fields.fps} />
    </label>
    {#if manifest && familyOf(manifest).overlap > 0}
      <label class="field">
        Segment <input
          type="number"
          placeholder="Auto"
          title="The frames in each segment of a long clip"
          bind:value={fields.segmentFrames}
        />
      </label>
    {/if}
    {#each draft.offeredOptions as field (field)}
      <OptionField {field} modelDefault={draft.optionDefaults[field]} bind:value={draft.options[field]} />
    {/each}
  </div>
  {#if draft.guided}
    <div class="field">
      <label for="avoid">What to avoid</label>
      <textarea id="avoid" rows="2" bind:value={fields.negativePrompt}></textarea>
    </div>
  {/if}
  {#if manifest?.parts.tinyDecoder && manifest.parts.fullDecoder}
    <Select label="Decoder" options={DECODERS} bind:value={fields.decoder} />
  {/if}
  {#if manifest?.parts.tinyEncoder && manifest.parts.fullEncoder}
    <Select label="Encoder of pictures and clips" options={ENCODERS} bind:value={fields.encoder} />
  {/if}
  <div class="fields two-columns">
    <Select label="Run on" options={BACKENDS} bind:value={preferences.backend} />
    <Select label="Precision" options={PRECISIONS} bind:value={preferences.precision} />
    <Select
      label="Kernels"
      options={KERNELS}
      title="Whose kernels run the DiT on WebGPU"
      bind:value={preferences.kernels}
    />
  </div>
  <MemoryChoice bind:value={preferences.memory} />
  <label>
    <input type="checkbox" bind:checked={preferences.omitPrompt} /> Leave my words out of the MP4 file
  </label>
</div>

<style>
  .stack {
    gap: 0.6rem;
    margin-top: 0.25rem;
  }
</style>
