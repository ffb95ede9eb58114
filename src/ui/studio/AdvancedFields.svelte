<script lang="ts">
  import { familyOf } from "../../models/families";
  import type { Draft } from "./draft.svelte";
  import MemoryChoice from "./MemoryChoice.svelte";
  import OptionField from "./OptionField.svelte";

  const { draft, hasSize }: { draft: Draft; hasSize: boolean } = $props();
  const { manifest, fields, preferences } = $derived(draft);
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
    <div class="field">
      <label for="decoder">Decoder</label>
      <select id="decoder" bind:value={fields.decoder}>
        <option value="tiny">Tiny: fast</option>
        <option value="full">Full: sharper, slower, one more download</option>
      </select>
    </div>
  {/if}
  {#if manifest?.parts.tinyEncoder && manifest.parts.fullEncoder}
    <div class="field">
      <label for="encoder">Encoder of pictures and clips</label>
      <select id="encoder" bind:value={fields.encoder}>
        <option value={undefined}>Full: exact</option>
        <option value="tiny">Tiny: fast, and fits 2 GB</option>
      </select>
    </div>
  {/if}
  <div class="fields two-columns">
    <div class="field">
      <label for="backend">Run on</label>
      <select id="backend" bind:value={preferences.backend}>
        <option value="auto">Auto</option>
        <option value="webgpu">WebGPU</option>
        <option value="wasm">CPU</option>
      </select>
    </div>
    <div class="field">
      <label for="precision">Precision</label>
      <select id="precision" bind:value={preferences.precision}>
        <option value="auto">Auto</option>
        <option value="fp32">fp32</option>
        <option value="fp16">fp16</option>
        <option value="int8">int8</option>
      </select>
    </div>
    <div class="field">
      <label for="kernels">Kernels</label>
      <select id="kernels" title="Whose kernels run the DiT on WebGPU" bind:value={preferences.kernels}>
        <option value={undefined}>Auto</option>
        <option value="own">Tabreel</option>
        <option value="onnxruntime">onnxruntime</option>
      </select>
    </div>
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
