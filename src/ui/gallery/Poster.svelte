<!-- A clip's first frame, which can play. Browsers limit a page's videos, so it holds one only while it is near. -->
<script lang="ts">
  import VideoOff from "@lucide/svelte/icons/video-off";
  import type { Attachment } from "svelte/attachments";
  import type { Clip } from "../../index";
  import { pointAt, releaseDecoder } from "../shared/files";
  import { watchNearness } from "./nearness";

  const { clip, isPlaying }: { clip: Clip; isPlaying: boolean } = $props();

  /** A clip of about the poster's shape fills it. */
  const FILLING_RATIOS = [1.3, 2];
  let isNear = $state(false);
  let isBroken = $state(false);
  let seconds = $state<number>();
  const fills = $derived.by(() => {
    const [width, height] = clip.settings.size.split("x").map(Number);
    return width / height >= FILLING_RATIOS[0] && width / height <= FILLING_RATIOS[1];
  });

  const play: Attachment<HTMLVideoElement> = (video) => {
    if (!isPlaying) return;
    // A pause before the first frame rejects this, and the element tells of any real error itself.
    video.play().catch(() => undefined);
    return () => {
      video.pause();
      video.currentTime = 0;
    };
  };

  function showFirstFrame({ currentTarget: video }: { currentTarget: HTMLVideoElement }): void {
    seconds = video.duration;
    // Safari on a phone draws no frame until there is a seek.
    if (video.paused) video.currentTime = 0.001;
  }
</script>

<span class="poster media-box" {@attach watchNearness((near) => (isNear = near))}>
  {#if isBroken}
    <span class="broken empty"><VideoOff /> This browser cannot play it</span>
  {:else if isNear}
    <video
      class={{ fills }}
      loop
      muted
      playsinline
      preload="metadata"
      onloadedmetadata={showFirstFrame}
      onerror={() => (isBroken = true)}
      {@attach pointAt(clip.video)}
      {@attach play}
      {@attach releaseDecoder}
    ></video>
  {/if}
  {#if seconds}<span class="length" aria-hidden="true">{seconds.toFixed(seconds < 100 ? 1 : 0)} s</span>{/if}
</span>

<style>
  .poster {
    aspect-ratio: var(--poster-shape);
    border-radius: var(--radius);
    font-size: 0.75rem;
    color: #fff;
    background: var(--screen);
  }

  video {
    position: absolute;
    width: 100%;
    height: 100%;
    pointer-events: none;
  }

  .fills {
    object-fit: cover;
  }

  .broken {
    gap: 0.3rem;
    padding: 0.5rem;
    color: #a5a5b0;
  }

  .length {
    position: absolute;
    inset: auto 0.4rem 0.4rem auto;
    padding: 0 0.35rem;
    border-radius: 4px;
    font-weight: 550;
    font-variant-numeric: tabular-nums;
    background: #000b;
  }
</style>
