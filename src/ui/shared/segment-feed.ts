/** Gives a video element the segments of a clip with sound as one stream, so that speech has no gaps. */
import type { FinishedSegment } from "../../index";

const TYPE = 'video/mp4; codecs="avc1.42e01f, mp4a.40.2"';
/** In seconds around the playhead. The rest stays on disk. */
const AHEAD = 10;
const BEHIND = 20;

export function canFeed(): boolean {
  return "MediaSource" in globalThis && MediaSource.isTypeSupported(TYPE);
}

export class SegmentFeed {
  private readonly source = new MediaSource();
  private readonly stopped = new AbortController();
  private segments: readonly FinishedSegment[] = [];
  private next = 0;
  private wake = (): void => undefined;

  /** `onError` is called if the browser cannot play them this way. */
  constructor(
    private readonly video: HTMLVideoElement,
    onError: () => void,
  ) {
    const { signal } = this.stopped;
    const fail = (): void => {
      if (!signal.aborted) onError();
    };
    video.addEventListener("timeupdate", () => this.wake(), { signal });
    video.addEventListener("seeking", () => this.seek(), { signal });
    video.addEventListener("error", fail, { signal });
    this.source.addEventListener("sourceopen", () => void this.feed().catch(fail), { once: true, signal });
    video.src = URL.createObjectURL(this.source);
  }

  /** All that are finished so far. */
  offer(segments: readonly FinishedSegment[]): void {
    this.segments = segments;
    this.wake();
  }

  stop(): void {
    this.stopped.abort();
    URL.revokeObjectURL(this.video.src);
    this.wake();
  }

  private seek(): void {
    this.next = Math.max(
      0,
      this.segments.findLastIndex(({ start }) => start <= this.video.currentTime),
    );
    this.wake();
  }

  private async feed(): Promise<void> {
    const { video } = this;
    const buffer = this.source.addSourceBuffer(TYPE);
    const updated = (): Promise<unknown> => new Promise((resolve) => (buffer.onupdateend = resolve));
    while (!this.stopped.signal.aborted) {
      const segment = this.segments.at(this.next);
      if (!segment || segment.start > video.currentTime + AHEAD) {
        await new Promise<void>((resolve) => (this.wake = resolve));
        continue;
      }
      this.next++;
      buffer.timestampOffset = segment.start;
      buffer.appendBuffer(await segment.video.arrayBuffer());
      await updated();
      if (video.currentTime <= BEHIND) continue;
      buffer.remove(0, video.currentTime - BEHIND);
      await updated();
    }
  }
}
