<!-- A clip's shape and length. -->
<script lang="ts">
  import Choice from "../shared/Choice.svelte";
  import { chainedLengthsOf, framesFor, lengthsOf, shapeOf, SHAPES, sizeFor, type Shape } from "../shared/presets";
  import Select from "../shared/Select.svelte";
  import type { Draft } from "./draft.svelte";

  interface Props {
    draft: Draft;
    /** How many segments can have a prompt of their own. */
    laterSegments: number;
    variations: number;
  }

  let { draft, laterSegments, variations = $bindable() }: Props = $props();
  const { manifest, fields, sources } = $derived(draft);

  const VARIATIONS = [1, 2, 3, 4, 8].map((count) => [count, String(count)] as const);
  const shape = $derived(manifest && shapeOf(manifest.defaults.size, fields));
  const lengths = $derived.by(() => {
    if (!manifest) return [];
    const seconds = [0.5, ...lengthsOf(manifest), ...chainedLengthsOf(manifest)];
    return [...new Set(seconds.map((length) => framesFor(manifest, length)))];
  });
  const isCustom = $derived(!lengths.includes(fields.frames ?? 0) && !(sources.doing && fields.frames === null));

  function secondsOf(frames: number): string {
    return `${Number(((frames - 1) / (manifest?.fps ?? 1)).toFixed(1))} s`;
  }

  function chooseShape(shape: Shape | "Auto"): void {
    if (!manifest) return;
    Object.assign(fields, shape === "Auto" ? { width: null, height: null } : sizeFor(manifest.defaults.size, shape));
  }
</script>

<Choice
  label="Shape"
  options={sources.shown ? (["Auto", ...SHAPES] as const) : SHAPES}
  value={draft.hasSourceSize ? "Auto" : shape}
  onchoose={chooseShape}
/>
<div class="fields">
  <div class="field">
    <label for="length">Length</label>
    <select id="length" bind:value={fields.frames}>
      {#if sources.doing}<option value={null}>Auto</option>{/if}
      {#each lengths as frames (frames)}<option value={frames}>{secondsOf(frames)}</option>{/each}
      {#if isCustom}<option value={fields.frames}>Custom</option>{/if}
    </select>
  </div>
  <Select label="Variations" options={VARIATIONS} bind:value={variations} />
</div>
{#if laterSegments > 0 || fields.segmentPrompts !== ""}
  <div class="field">
    <label for="then">
      Then <span class="muted">a line for each later segment{laterSegments > 0 ? `, up to ${laterSegments}` : ""}</span>
    </label>
    <textarea id="then" rows="2" placeholder="An empty line goes on as before" bind:value={fields.segmentPrompts}
    ></textarea>
  </div>
{/if}
