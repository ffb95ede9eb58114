import { formatBytes, toTabreelError } from "../client";
import type { Clip, GenerateRequest, JobEvent, Picture, Stage, Tabreel } from "../client";

export type Phase = "download" | Stage;

export interface PhaseState {
  status: "waiting" | "running" | "done";
  share: number;
  detail: string;
}

const WAITING: PhaseState = { status: "waiting", share: 0, detail: "" };

function done(detail: string): PhaseState {
  return { status: "done", share: 1, detail };
}

/** One job, as the page shows it. */
export class Run {
  status = $state<"running" | "done" | "cancelled" | "failed">("running");
  phases = $state<Record<Phase, PhaseState>>({ download: WAITING, text: WAITING, denoise: WAITING, decode: WAITING });
  device = $state("");
  notices = $state<string[]>([]);
  preview = $state.raw<{ step: number; picture: Picture }>();
  clip = $state.raw<Clip>();
  error = $state("");
  private readonly abort = new AbortController();

  constructor(reel: Tabreel, request: GenerateRequest) {
    void this.follow(reel, request);
  }

  cancel(): void {
    this.abort.abort();
  }

  private async follow(reel: Tabreel, request: GenerateRequest): Promise<void> {
    const job = reel.generate(request, { signal: this.abort.signal });
    for await (const event of job) this.show(event);
    try {
      this.clip = await job.result;
      this.status = "done";
    } catch (thrown) {
      const error = toTabreelError(thrown);
      this.status = error.code === "cancelled" ? "cancelled" : "failed";
      this.error = error.message;
    }
  }

  private show(event: JobEvent): void {
    switch (event.type) {
      case "device":
        this.device = event.description;
        break;
      case "notice":
        if (!this.notices.includes(event.message)) this.notices.push(event.message);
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
      case "preview":
        this.preview = event;
        break;
      case "step":
      case "memory":
        break;
    }
  }
}
