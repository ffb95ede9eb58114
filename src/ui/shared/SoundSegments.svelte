<!-- Plays the finished segments with their sound, and waits at the end for the next. -->
<script lang="ts">
  import { untrack } from "svelte";
  import type { FinishedSegment } from "../../index";
  import { canFeed, SegmentFeed } from "./segment-feed";
  import Segments from "./Segments.svelte";

  interface Props {
    segments: FinishedSegment[];
    autoplay: boolean;
    muted: boolean;
    onplayed: (seconds: number) => void;
  }

  const { segments, autoplay, muted, onplayed }: Props = $props();

  let isFed = $state(canFeed());
  let feed = $state.raw<SegmentFeed>();
  $effect(() => feed?.offer(segments));

  function attach(video: HTMLVideoElement): () => void {
    const started = untrack(() => (feed = new SegmentFeed(video, () => (isFed = false))));
    return () => started.stop();
  }
</script>

{#if isFed}
  <video
    aria-label="Finished segments"
    controls
    {autoplay}
    {muted}
    playsinline
    ontimeupdate={({ currentTarget }) => onplayed(currentTarget.currentTime)}
    {@attach attach}
  ></video>
{:else}
  <Segments segments={segments.map(({ video }) => video)} {autoplay} {muted} />
{/if}
