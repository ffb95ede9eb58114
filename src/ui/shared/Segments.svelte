<!-- Plays the finished segments one after another, while the next is made. -->
<script lang="ts">
  import { pointAt } from "./files";

  const { segments, autoplay, muted = true }: { segments: Blob[]; autoplay: boolean; muted?: boolean } = $props();

  let index = $state(0);
  const playing = $derived(segments[index] ?? segments[0]);

  function next({ currentTarget }: { currentTarget: HTMLVideoElement }): void {
    index = (index + 1) % segments.length;
    if (segments.length === 1 && autoplay) void currentTarget.play();
  }
</script>

<video
  aria-label="Finished segments"
  controls
  autoplay={autoplay || index > 0}
  {muted}
  playsinline
  onended={next}
  {@attach pointAt(playing)}
></video>
