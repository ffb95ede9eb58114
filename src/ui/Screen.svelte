<script lang="ts">
  import type { Attachment } from "svelte/attachments";
  import type { Picture } from "../client";
  import type { Run } from "./run.svelte";

  const { run }: { run: Run | undefined } = $props();

  let url = $state<string>();

  $effect(() => {
    const created = run?.clip && URL.createObjectURL(run.clip.video);
    url = created;
    return () => created && URL.revokeObjectURL(created);
  });

  function draw({ width, height, pixels }: Picture): Attachment<HTMLCanvasElement> {
    return (canvas) => {
      Object.assign(canvas, { width, height });
      canvas.getContext("2d")?.putImageData(new ImageData(pixels, width, height), 0, 0);
    };
  }
</script>

<div class="screen">
  {#if run?.clip}
    <video src={url} aria-label={run.clip.settings.prompt} controls autoplay loop muted playsinline></video>
  {:else if run?.preview}
    <canvas aria-label="Preview of the first frame" {@attach draw(run.preview.picture)}></canvas>
    <span class="badge">Step {run.preview.step}</span>
  {:else}
    <p>{run?.status === "running" ? "A preview appears after the first step." : "Your clip appears here."}</p>
  {/if}
</div>

{#if run?.clip}
  {const { model, size, frames, seed } = $derived(run.clip.settings)}
  <div class="caption">
    <p class="muted">{size.replace("x", "×")} · {frames} frames · seed {seed}</p>
    <a class="button" href={url} download="tabreel-{model}-{seed}.mp4">Download MP4</a>
  </div>
{/if}

<style>
  .screen {
    position: relative;
    display: grid;
    place-items: center;
    aspect-ratio: 3 / 2;
    overflow: hidden;
    border-radius: var(--radius);
    color: #a8a3ad;
    background: #0c0b0e;
  }

  video,
  canvas {
    position: absolute;
    width: 100%;
    height: 100%;
    object-fit: contain;
  }

  .badge {
    position: absolute;
    inset: 0.6rem auto auto 0.6rem;
    padding: 0.1rem 0.6rem;
    border-radius: 1rem;
    font-size: 0.8rem;
    color: #fff;
    background: #0009;
  }

  .caption {
    display: flex;
    flex-wrap: wrap;
    gap: 0.5rem;
    align-items: center;
    justify-content: space-between;
  }
</style>
