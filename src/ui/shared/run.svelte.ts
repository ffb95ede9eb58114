import type {
  Clip,
  EventOf,
  FinishedSegment,
  GenerateRequest,
  JobEvent,
  Metric,
  Picture,
  Stage,
  Tabreel,
} from "../../index";
import { formatBytes } from "../../index";
import { isLive } from "../../request/inputs";
import { TrackedJob } from "./tracked-job.svelte";

type Phase = "download" | Stage;

export const PHASES: [Phase, name: string][] = [
  ["download", "Get the weights"],
  ["enhance", "Enhance"],
  ["text", "Read the text"],
  ["audio", "Listen"],
  ["picture", "Read the picture"],
  ["encode", "Encode"],
  ["denoise", "Denoise"],
  ["decode", "Decode"],
];

interface PhaseState {
  status: "waiting" | "running" | "done";
  share: number;
  detail: string;
}

const WAITING: PhaseState = { status: "waiting", share: 0, detail: "" };
const SEGMENT_PHASES = { audio: WAITING, picture: WAITING, encode: WAITING, denoise: WAITING, decode: WAITING };

/** An hour of speech would have a hundred thousand. */
const MAX_METRICS = 2000;

function done(detail: string): PhaseState {
  return { status: "done", share: 1, detail };
}

/** One job, as the page shows it. */
export class Run extends TrackedJob<Clip> {
  phases = $state<Record<Phase, PhaseState>>({ download: WAITING, enhance: WAITING, text: WAITING, ...SEGMENT_PHASES });
  /** Only in a clip of several. */
  segment = $state.raw<{ index: number; count: number }>();
  finishedSegments = $state.raw<FinishedSegment[]>([]);
  /** Only with live sound. */
  lag = $state.raw<EventOf<"lag">>();
  /** How far its segments have been played, which is where the whole clip goes on. */
  playedSeconds = 0;
  device = $state("");
  preview = $state.raw<{ step: number; picture: Picture; pictures: Picture[] }>();
  secondsLeft = $state<number>();
  metrics = $state.raw<Metric[]>([]);
  private stagesSeen = $state.raw<Stage[]>([]);

  constructor(
    reel: Tabreel,
    readonly request: GenerateRequest,
  ) {
    super("A job", (signal) => reel.generate(request, { signal }));
    void this.ended.finally(() => this.stopListening());
  }

  get clip(): Clip | undefined {
    return this.result;
  }

  get isLive(): boolean {
    return isLive(this.request.audio);
  }

  /** Most jobs encode no sound, no picture and no frames. One that encodes sound reads no text. */
  shows(phase: Phase): boolean {
    if (phase === "text") return !this.stagesSeen.includes("audio");
    return phase === "download" || phase === "denoise" || phase === "decode" || this.stagesSeen.includes(phase);
  }

  /** What has been heard is still made. */
  stopListening(): void {
    const { audio } = this.request;
    if (audio instanceof MediaStream) for (const track of audio.getTracks()) track.stop();
  }

  protected override show(event: JobEvent): void {
    if (["download", "segment", "stage", "progress"].includes(event.type)) this.waiting = "";
    switch (event.type) {
      case "device":
        this.device = event.description;
        break;
      case "notice":
        super.show(event);
        break;
      case "download": {
        const { loaded, total } = event;
        this.phases.download = {
          status: "running",
          share: loaded / total,
          detail: `${formatBytes(loaded)} of ${formatBytes(total)}`,
        };
        break;
      }
      case "stage":
        if (!this.stagesSeen.includes(event.stage)) this.stagesSeen = [...this.stagesSeen, event.stage];
        if (this.phases.download.status !== "done")
          this.phases.download = done(this.phases.download.share ? "Done" : "Stored");
        this.phases[event.stage] =
          event.status === "started"
            ? { status: "running", share: 0, detail: "Starting" }
            : done(event.status === "cached" ? "Cached" : "Done");
        break;
      case "progress": {
        const percent = `${Math.floor((100 * event.done) / event.total)}%`;
        const detail = event.task === "loading" ? `Loading, ${percent}` : percent;
        this.phases[event.stage] = { status: "running", share: event.done / event.total, detail };
        break;
      }
      case "segment": {
        const { index, start = 0, video } = event;
        this.segment = event;
        if (event.status === "started") Object.assign(this.phases, SEGMENT_PHASES);
        // After a retry, the finished segments are told of again.
        if (video && index > (this.finishedSegments.at(-1)?.index ?? -1))
          this.finishedSegments = [...this.finishedSegments, { index, start, video }];
        break;
      }
      case "lag":
        this.lag = event;
        if (!event.listening) this.stopListening();
        break;
      case "preview":
        this.preview = event;
        break;
      case "remaining":
        this.secondsLeft = event.seconds;
        break;
      case "metric": {
        const { type, ...metric } = event;
        this.metrics = [...this.metrics.slice(-MAX_METRICS), metric];
        break;
      }
    }
  }
}
