/** Records a MediaStream for a job, which may be far behind it. */
import { TabreelError } from "../../core/errors";
import type { Emit } from "../../core/events";
import type { Floats } from "../../core/tensor";
import { toInt16, type Pcm } from "../../media/transform/pcm";
import type { AudioFeed } from "../../pipeline/run/context";
import { refuse } from "../../request/refuse";
import { DEFAULT_MAX_LAG, type ValidRequest } from "../../request/schema";
import type { JobContext } from "../job";

/** About a tenth of a second, in the audio thread's blocks of 128 samples. */
const BLOCKS_PER_MESSAGE = 36;
const MESSAGES_PER_BLOB = 50;
const START_MS = 5000;

/** It runs on the audio thread, so a busy page loses no sound. */
const TAP = `registerProcessor("tap", class extends AudioWorkletProcessor {
  samples = new Float32Array(128 * ${BLOCKS_PER_MESSAGE});
  blocks = 0;
  process([[mono = []]]) {
    this.samples.set(mono, 128 * this.blocks);
    if (++this.blocks < ${BLOCKS_PER_MESSAGE}) return true;
    this.port.postMessage(this.samples);
    this.samples.fill((this.blocks = 0));
    return true;
  }
});`;

class LiveAudio implements AudioFeed {
  readonly digest = crypto.randomUUID();
  private readonly context = new AudioContext();
  /** The browser moves blobs to disk, so only the last few seconds are in this page's memory. */
  private readonly stored: Blob[] = [];
  private readonly recent: Int16Array<ArrayBuffer>[] = [];
  private samples = 0;
  private shownSeconds = 0;
  private hasEnded = false;
  private wake = (): void => undefined;

  private constructor(
    private readonly stream: MediaStream,
    private readonly limit: number,
    private readonly emit: Emit,
  ) {}

  /** It listens until the stream's tracks end, the clip is `limit` seconds behind, or `end` is called. */
  static async open(stream: MediaStream, limit: number, emit: Emit): Promise<LiveAudio> {
    const liveAudio = new LiveAudio(stream, limit, emit);
    try {
      await liveAudio.start();
      return liveAudio;
    } catch (error) {
      liveAudio.end();
      throw error;
    }
  }

  async until(seconds: number): Promise<{ pcm: Pcm; seconds: number }> {
    while (this.seconds < seconds && !this.hasEnded) await new Promise<void>((resolve) => (this.wake = resolve));
    if (this.samples === 0) refuse("audio ended before anything was heard.");
    const pcm = { file: new Blob([...this.stored, ...this.recent]), rate: this.context.sampleRate, channels: 1 };
    return { pcm, seconds: this.seconds };
  }

  shown(seconds: number): void {
    this.shownSeconds = Math.max(this.shownSeconds, seconds);
    this.report();
  }

  /** The stream is the caller's, and goes on. */
  end(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    void this.context.close();
    this.report();
    this.wake();
  }

  private get seconds(): number {
    return this.samples / this.context.sampleRate;
  }

  private get isLive(): boolean {
    return this.stream.getAudioTracks().some(({ readyState }) => readyState === "live");
  }

  private async start(): Promise<void> {
    const { context } = this;
    if (!this.isLive) refuse("audio is a stream with no live sound track.");
    const script = URL.createObjectURL(new Blob([TAP], { type: "text/javascript" }));
    await context.audioWorklet.addModule(script).finally(() => URL.revokeObjectURL(script));
    const tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
    tap.port.onmessage = ({ data }: MessageEvent<Floats>) => this.take(data);
    // Its output is silence. Some browsers run only the nodes that lead to a speaker.
    context.createMediaStreamSource(this.stream).connect(tap).connect(context.destination);
    await Promise.race([context.resume(), new Promise((resolve) => setTimeout(resolve, START_MS))]);
    if (context.state !== "running")
      throw new TabreelError("unsupported", "the browser lets a page listen only after a click or a key press.");
  }

  private take(samples: Floats): void {
    if (this.hasEnded) return;
    this.samples += samples.length;
    if (this.recent.push(toInt16(samples)) === MESSAGES_PER_BLOB) this.stored.push(new Blob(this.recent.splice(0)));
    const isFull = this.seconds - this.shownSeconds >= this.limit;
    if (isFull) {
      const message = `The clip is ${this.limit} s behind the live sound, so listening has stopped. All that was heard is being made.`;
      this.emit({ type: "notice", code: "lag-limit", message });
    }
    // A track that its owner stops fires no event.
    if (isFull || !this.isLive) return this.end();
    this.report();
    this.wake();
  }

  private report(): void {
    const seconds = Math.max(0, this.seconds - this.shownSeconds);
    this.emit({ type: "lag", seconds, limit: this.limit, listening: !this.hasEnded });
  }
}

/** If the request has live sound, listens from now on, so that nothing is lost while the job gets ready. */
export async function withLiveAudio<T>(
  { audio, maxLag = DEFAULT_MAX_LAG }: ValidRequest,
  context: JobContext,
  use: (context: JobContext) => Promise<T>,
): Promise<T> {
  const { signal, stopping, emit } = context;
  if (!(typeof MediaStream === "function" && audio instanceof MediaStream)) return use(context);
  const liveAudio = await LiveAudio.open(audio, maxLag, emit);
  const over = AbortSignal.any([signal, stopping]);
  const end = (): void => liveAudio.end();
  over.addEventListener("abort", end);
  if (over.aborted) end();
  return use({ ...context, liveAudio }).finally(() => {
    over.removeEventListener("abort", end);
    end();
  });
}
