<script lang="ts">
  import { formatBytes, toTabreelError } from "../client";
  import type { GenerateRequest, Manifest, ModelSummary, Tabreel } from "../client";
  import ModelNotes from "./ModelNotes.svelte";

  interface Props {
    reel: Tabreel;
    models: ModelSummary[];
    busy: boolean;
    onsubmit: (request: GenerateRequest) => void;
    oncancel: () => void;
  }

  const { reel, models, busy, onsubmit, oncancel }: Props = $props();

  let model = $derived(models.at(0)?.id ?? "starter");
  let manifest = $state.raw<Manifest>();
  let loadError = $state("");
  let prompt = $state("");
  let backend = $state<GenerateRequest["backend"]>("auto");
  let seed = $state<number | null>(null);
  /** These start from the model's defaults. An emptied number field is null. */
  let width = $derived<number | null>(manifest?.defaults.size.width ?? null);
  let height = $derived<number | null>(manifest?.defaults.size.height ?? null);
  let frames = $derived<number | null>(manifest?.defaults.frames ?? null);
  let steps = $derived<number | null>(manifest?.defaults.steps ?? null);
  let guidance = $derived<number | null>(manifest?.defaults.guidance ?? null);
  let negativePrompt = $derived(manifest?.defaults.negativePrompt ?? "");
  let decoder = $derived<"tiny" | "full">(manifest?.parts.tinyDecoder ? "tiny" : "full");

  const guided = $derived((guidance ?? 1) > 1);

  $effect(() => {
    const chosen = model;
    [manifest, loadError] = [undefined, ""];
    reel.manifest(chosen).then(
      (loaded) => chosen === model && (manifest = loaded),
      (error: unknown) => chosen === model && (loadError = toTabreelError(error).message),
    );
  });

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    onsubmit({
      model,
      backend,
      decoder,
      size: `${width}x${height}`,
      prompt: prompt.trim() === "" ? (manifest?.demo?.example ?? "") : prompt,
      negativePrompt: guided ? negativePrompt : undefined,
      frames: frames ?? undefined,
      steps: steps ?? undefined,
      guidance: guidance ?? undefined,
      seed: seed ?? undefined,
    });
  }
</script>

<form class="stack" onsubmit={submit}>
  <div class="field">
    <label for="model">Model</label>
    <select id="model" bind:value={model}>
      {#each models as { id, title, downloadBytes } (id)}
        <option value={id}>{title} · {formatBytes(downloadBytes)}</option>
      {/each}
    </select>
  </div>
  {#if manifest}<ModelNotes {manifest} />{/if}
  {#if loadError}<p class="error" role="alert">{loadError}</p>{/if}

  <div class="field">
    <label for="prompt">Prompt</label>
    <textarea
      id="prompt"
      rows="3"
      required={manifest && !manifest.demo}
      placeholder={manifest?.demo?.example ?? "Describe the subject, its motion, the setting and the light"}
      bind:value={prompt}></textarea>
  </div>

  <div class="row">
    <label class="field">Width <input type="number" required bind:value={width} /></label>
    <label class="field">Height <input type="number" required bind:value={height} /></label>
    <label class="field">Frames <input type="number" bind:value={frames} /></label>
    <label class="field wide">Seed <input type="number" placeholder="Random" bind:value={seed} /></label>
  </div>
  {#if manifest && frames}
    <p class="muted">{(frames / manifest.fps).toFixed(1)} seconds at {manifest.fps} frames a second.</p>
  {/if}

  <details>
    <summary>Advanced</summary>
    <div class="stack">
      <div class="row">
        <label class="field">Steps <input type="number" bind:value={steps} /></label>
        <label class="field">Guidance <input type="number" step="any" bind:value={guidance} /></label>
        <div class="field wide">
          <label for="backend">Run on</label>
          <select id="backend" bind:value={backend}>
            <option value="auto">Automatic</option>
            <option value="webgpu">WebGPU</option>
            <option value="wasm">CPU (wasm)</option>
          </select>
        </div>
      </div>
      {#if manifest?.parts.tinyDecoder && manifest.parts.fullDecoder}
        <div class="field">
          <label for="decoder">Decoder</label>
          <select id="decoder" bind:value={decoder}>
            <option value="tiny">Tiny: fast</option>
            <option value="full">Full: sharper, slower, one more download</option>
          </select>
        </div>
      {/if}
      {#if guided}
        <div class="field">
          <label for="avoid">What to avoid</label>
          <textarea id="avoid" rows="2" bind:value={negativePrompt}></textarea>
        </div>
      {/if}
    </div>
  </details>

  <div class="actions">
    <button type="submit" disabled={busy || !manifest}>Generate</button>
    <button type="button" disabled={!busy} onclick={oncancel}>Cancel</button>
  </div>
</form>

<style>
  .field {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 0.25rem;
    font-size: 0.875rem;
    font-weight: 600;
  }

  .field :is(input, select, textarea) {
    font-size: 1rem;
    font-weight: 400;
  }

  textarea {
    resize: vertical;
  }

  .row,
  .actions {
    display: flex;
    flex-wrap: wrap;
    gap: 0.6rem;
  }

  .row > * {
    flex: 1 1 5rem;
  }

  .row > .wide {
    flex: 2 1 8rem;
  }

  details > .stack {
    margin-top: 0.75rem;
  }

  button[type="submit"] {
    flex: 1;
    color: var(--on-accent);
    background: var(--accent);
    border-color: transparent;
  }
</style>
