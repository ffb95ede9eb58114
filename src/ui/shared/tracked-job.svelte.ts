import { logError } from "../../core/debug-log";
import { toTabreelError, type Job, type JobEvent, type TabreelError } from "../../index";
import { stayAwake } from "./wake-lock";

/** A job's state, for a page to show. The screen stays on while it runs. */
export class TrackedJob<Result> {
  status = $state<"running" | "done" | "cancelled" | "failed">("running");
  /** Why it has not started, if another job is in its way. */
  waiting = $state("");
  notices = $state<string[]>([]);
  paused = $state(false);
  result = $state.raw<Result>();
  failure = $state.raw<TabreelError>();
  readonly job: Job<Result>;
  /** Never rejects. */
  readonly ended: Promise<void>;
  private readonly abort = new AbortController();

  /** `name` is what the debug log calls it, such as "An export". */
  constructor(name: string, start: (signal: AbortSignal) => Job<Result>) {
    this.job = start(this.abort.signal);
    stayAwake(this.abort.signal);
    this.ended = this.follow(name).finally(() => this.abort.abort());
  }

  togglePause(): void {
    if (this.paused) this.job.resume();
    else this.job.pause();
    this.paused = this.job.paused;
  }

  cancel(): void {
    this.abort.abort();
  }

  protected show(event: JobEvent): void {
    if (event.type !== "notice") return;
    if (event.code === "waiting") this.waiting = event.message;
    else if (!this.notices.includes(event.message)) this.notices.push(event.message);
  }

  private async follow(name: string): Promise<void> {
    for await (const event of this.job) this.show(event);
    try {
      this.result = await this.job.result;
      this.status = "done";
    } catch (thrown) {
      this.failure = toTabreelError(thrown);
      this.status = this.failure.code === "cancelled" ? "cancelled" : "failed";
      if (this.status === "failed") logError(`${name} failed`, this.failure);
    }
  }
}
