<script lang="ts">
  import type { Snippet } from "svelte";
  import type { Attachment } from "svelte/attachments";
  import { prefersReducedMotion } from "svelte/motion";
  import type { Clip, Picture } from "../../index";
  import { fileNameOf, pointAt, titleOf } from "./files";
  import type { Run } from "./run.svelte";
  import Segments from "./Segments.svelte";
  import SoundSegments from "./SoundSegments.svelte";
  import { formatSize } from "./wording";

  interface Props {
    run: Run | undefined;
    /** Shown until there is a job. */
    empty?: Snippet;
    /** More to do with a finished clip. */
    actions?: Snippet<[Clip]>;
  }

  const { run, empty, actions }: Props = $props();

  const PREVIEW_FPS = 16;
  const still = $derived(prefersReducedMotion.current);

  /** Continues from where the segments had played to. It never seeks to 0, as that can deadlock WebKitGTK in a loop. */
  function resume(video: HTMLVideoElement, { isLive, playedSeconds }: Run): void {
    if (!isLive && playedSeconds > 0) video.currentTime = playedSeconds;
  }

  function play(pictures: Picture[]): Attachment<HTMLCanvasElement> {
    return (canvas) => {
      const [{ width, height }] = pictures;
      Object.assign(canvas, { width, height });
      let index = 0;
      const draw = (): void =>
        canvas
          .getContext("2d")
          ?.putImageData(new ImageData(pictures[index++ % pictures.length].pixels, width, height), 0, 0);
      draw();
      const timer = still || pictures.length === 1 ? undefined : setInterval(draw, 1000 / PREVIEW_FPS);
      return () => clearInterval(timer);
    };
  }
</script>

<div class="screen media-box">
  {#if run?.clip}
    <video
      aria-label={titleOf(run.clip.settings)}
      controls
      autoplay={!still && !run.isLive}
      loop={!run.request.audio}
      muted={!run.request.audio}
      onloadedmetadata={({ currentTarget }) => resume(currentTarget, run)}
      playsinline
      {@attach pointAt(run.clip.video)}
    ></video>
  {:else if run?.finishedSegments.length}
    {#if run.request.audio}
      <!-- Live sound would be heard again by its microphone. -->
      <SoundSegments
        segments={run.finishedSegments}
        autoplay={!still}
        muted={run.isLive}
        onplayed={(seconds) => (run.playedSeconds = seconds)}
      />
    {:else}
      <Segments segments={run.finishedSegments.map(({ video }) => video)} autoplay={!still} />
    {/if}
    {#if run.preview}<canvas class="inset" aria-label="Preview" {@attach play(run.preview.pictures)}></canvas>{/if}
  {:else if run?.preview}
    <canvas aria-label="Preview" {@attach play(run.preview.pictures)}></canvas>
    <span class="badge">Step {run.preview.step}</span>
  {:else if empty && !run}
    {@render empty()}
  {:else}
    <p>{run?.status === "running" ? "A preview appears after the first step." : "Your clip appears here."}</p>
  {/if}
</div>

{#if run?.clip}
  {const { size, frames, seed, extend, fps } = $derived(run.clip.settings)}
  <div class="bar">
    <p class="muted">
      {formatSize(size)} · {frames}{extend ? " more" : ""} frames{fps ? `, shown at ${fps} fps` : ""} · seed {seed}
    </p>
    {@render actions?.(run.clip)}
    <a
      class="button small"
      href="#download"
      download={fileNameOf(run.clip, run.request)}
      {@attach pointAt(run.clip.video)}
    >
      Download MP4
    </a>
  </div>
{/if}

<style>
  .screen {
    aspect-ratio: 16 / 10;
    border-radius: var(--radius);
    color: #a8a3ad;
    background: var(--screen);
  }

  .screen > :global(video),
  canvas {
    position: absolute;
    width: 100%;
    height: 100%;
    object-fit: contain;
  }

  .inset {
    inset: 0.6rem 0.6rem auto auto;
    width: auto;
    height: 25%;
    border: 1px solid #fff8;
    border-radius: 4px;
  }

  .badge {
    position: absolute;
    inset: auto auto 0.6rem 0.6rem;
    padding: 0.1rem 0.6rem;
    border-radius: 1rem;
    font-size: 0.8rem;
    color: #fff;
    background: #0009;
  }
</style>
