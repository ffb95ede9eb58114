import { TabreelError, toTabreelError } from "../core/errors";
import type { Emit, JobEvent } from "../core/events";

/** Work in progress. Iterate over it for events; the loop ends when the job does, and never throws. */
export class Job<Result> implements AsyncIterable<JobEvent> {
  /** Rejects with a `TabreelError`, whose code is `cancelled` after an abort. */
  readonly result: Promise<Result>;
  private readonly unread: JobEvent[] = [];
  private readonly waiting: (() => void)[] = [];
  private settled = false;

  constructor(signal: AbortSignal, work: (emit: Emit) => Promise<Result>) {
    this.result = new Promise<Result>((resolve, reject) => {
      const cancel = (): void => reject(new TabreelError("cancelled", "the job was cancelled."));
      if (signal.aborted) return cancel();
      signal.addEventListener("abort", cancel);
      work((event) => this.emit(event))
        .then(resolve, (error: unknown) => reject(toTabreelError(error)))
        .finally(() => signal.removeEventListener("abort", cancel));
    });
    const settle = (): void => {
      this.settled = true;
      this.wake();
    };
    this.result.then(settle, settle);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<JobEvent, void> {
    while (this.unread.length > 0 || !this.settled) {
      const event = this.unread.shift();
      if (event) yield event;
      else await new Promise<void>((resolve) => this.waiting.push(resolve));
    }
  }

  private emit(event: JobEvent): void {
    if (this.settled) return;
    // A download reports every chunk, and a reader that is behind needs only the latest.
    if (event.type === "download" && this.unread.at(-1)?.type === "download") this.unread.pop();
    this.unread.push(event);
    this.wake();
  }

  private wake(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }
}
