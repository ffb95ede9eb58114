<script lang="ts">
  import { randomMask } from "../../media/transform/random-mask";
  import { readDrawing } from "../../request/inputs";
  import { explainError } from "../shared/explain-error";
  import { randomSeed } from "../../request/schema";
  import type { Size } from "../../core/tensor";
  import Choice from "../shared/Choice.svelte";
  import FileButton from "../shared/FileButton.svelte";
  import { saveFile } from "../shared/files";
  import { TOOLS, type Tool } from "./gestures";
  import Slider from "./Slider.svelte";
  import type { Sources } from "./sources.svelte";

  interface Props {
    sources: Sources;
    facts: Size;
    seconds: number;
    time: number;
    tool: Tool;
    radius: number;
  }

  let { sources, facts, seconds, time, tool = $bindable(), radius = $bindable() }: Props = $props();
  const { keyframes, maskFiles, fields } = $derived(sources);
  let error = $state("");

  function randomize(wanders: boolean): void {
    const end = Math.min(seconds, fields.end ?? seconds);
    sources.setMask(randomMask(randomSeed(), wanders, facts, Math.min(end, fields.start ?? 0), end).keyframes);
  }

  /** A drawing that was saved here, or else pictures or a clip. */
  async function take(files: File[]): Promise<void> {
    const [file] = files;
    error = "";
    if (!/\.json$/i.test(file.name)) return sources.setMask([], files);
    try {
      sources.setMask((await readDrawing(file, file.name)).keyframes);
    } catch (thrown) {
      error = explainError(thrown).text;
    }
  }

  function save(): void {
    saveFile(new Blob([JSON.stringify({ keyframes })], { type: "application/json" }), "mask.json");
  }
</script>

{#if !maskFiles}
  <div class="tools">
    <Choice label="Tool" hidesLabel options={TOOLS} value={tool} onchoose={(chosen) => (tool = chosen)} />
    <div style:visibility={tool === "Brush" || tool === "Erase" ? undefined : "hidden"}>
      <Slider label="Brush size" min={0.01} max={0.3} bind:value={radius} />
    </div>
  </div>
{/if}
<div class="buttons" role="group" aria-label="Mask">
  <button
    type="button"
    class="small"
    disabled={!keyframes.some((keyframe) => keyframe.time === time)}
    onclick={() => sources.setMask(sources.keyframesWith(time, undefined))}
  >
    Delete keyframe
  </button>
  <button
    type="button"
    class="small"
    disabled={keyframes.length === 0 && !maskFiles}
    onclick={() => sources.setMask([])}
  >
    Clear
  </button>
  <button type="button" class="small" onclick={() => randomize(false)}>Random</button>
  <button type="button" class="small" onclick={() => randomize(true)}>Random, wandering</button>
  <FileButton label="Import" accept="image/*,video/*,.zip,.json" multiple onfiles={take} />
  <button type="button" class="small" disabled={keyframes.length === 0} onclick={save}>Save</button>
</div>
{#if error}<p class="error" role="alert">{error}</p>{/if}

<style>
  .tools {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(min(100%, 18rem), 1fr));
    gap: 0.25rem 1rem;
    align-items: center;
  }
</style>
