import { TabreelError, toTabreelError } from "../core/errors";
import type { JobEvent } from "../core/events";
import type { JobControl, StageContext } from "../pipeline/run/context";
import { refuse } from "../request/refuse";
import type { ModelStore } from "../storage/model-store";
import { EventQueue } from "./event-queue";
import type { JobLimit } from "./job-limit";
import type { Workers } from "./stages/worker-pool";

export type EventOf<Type> = Type extends "*" ? JobEvent : Extract<JobEvent, { type: Type }>;

export interface HandlerOptions {
  /** Of the events that belong to a step, passes on only those of every nth step. */
  every?: number;
}

/** A finished segment. `start` is its place in the clip, in seconds. */
export interface FinishedSegment {
  index: number;
  start: number;
  video: Blob;
}

/** What the client gives a job's work. */
export interface JobContext extends JobControl, Pick<StageContext, "cache" | "liveAudio" | "withKeys"> {
  workers: Workers;
  limit: JobLimit;
  modelStore: ModelStore;
}

/** Work in progress. Iterate over it for events; the loop ends when the job does, and never throws. */
export class Job<Result> implements AsyncIterable<JobEvent> {
  /** Rejects with a `TabreelError`, whose code is `cancelled` after an abort. */
  readonly result: Promise<Result>;
  private readonly unread = new EventQueue();
  private readonly listeners = new Map<EventQueue, (event: JobEvent) => boolean>([[this.unread, () => true]]);
  private readonly stopper = new AbortController();
  private settled = false;
  private pausing: { since: number; over: Promise<void>; end: () => void } | undefined;
  private pausedMs = 0;

  constructor(signal: AbortSignal, work: (control: JobControl) => Promise<Result>) {
    const control: JobControl = {
      signal,
      emit: (event) => this.emit(event),
      stopping: this.stopper.signal,
      unpaused: () => this.pausing?.over ?? Promise.resolve(),
      now: () => ((this.pausing?.since ?? performance.now()) - this.pausedMs) / 1000,
    };
    this.result = new Promise<Result>((resolve, reject) => {
      const cancel = (): void => reject(new TabreelError("cancelled", "the job was cancelled."));
      if (signal.aborted) return cancel();
      signal.addEventListener("abort", cancel);
      work(control)
        .then(resolve, (error: unknown) => reject(toTabreelError(error)))
        .finally(() => signal.removeEventListener("abort", cancel));
    });
    const settle = (): void => {
      this.settled = true;
      this.resume();
      for (const queue of this.listeners.keys()) queue.close();
    };
    this.result.then(settle, settle);
  }

  [Symbol.asyncIterator](): AsyncGenerator<JobEvent, void> {
    return this.unread.read();
  }

  /**
   * Calls `handler` with each event of a type, in order, and gives a function that detaches it.
   * The job never waits for a handler, and an error in one is only logged.
   */
  on<Type extends JobEvent["type"] | "*">(
    type: Type,
    handler: (event: EventOf<Type>) => unknown,
    { every = 1 }: HandlerOptions = {},
  ): () => void {
    if (!(Number.isInteger(every) && every >= 1)) refuse(`every must be a whole number of at least 1; got ${every}.`);
    const isDue = (event: JobEvent): boolean => !("step" in event) || event.step % every === 0;
    const queue = this.subscribe((event) => (type === "*" || type === event.type) && isDue(event));
    void (async () => {
      for await (const event of queue.read()) {
        if (!this.listeners.has(queue)) return;
        try {
          await handler(event as EventOf<Type>);
        } catch (error) {
          console.error(`A handler of Tabreel's ${event.type} event failed:`, error);
        }
      }
    })();
    return () => {
      this.listeners.delete(queue);
      queue.close();
    };
  }

  /** Each segment that finishes from now on, once and in order. The stream fails if the job does. */
  segments(): ReadableStream<FinishedSegment> {
    const queue = this.subscribe((event) => event.type === "segment");
    const events = queue.read();
    // After a retry, the finished segments are told of again.
    let last = -1;
    return new ReadableStream<FinishedSegment>({
      pull: async (stream) => {
        for (let next = await events.next(); !next.done; next = await events.next()) {
          const { index, start = 0, video } = next.value as EventOf<"segment">;
          if (video && index > last) return stream.enqueue({ index: (last = index), start, video });
        }
        await this.result;
        stream.close();
      },
      cancel: () => void this.listeners.delete(queue),
    });
  }

  /** Ends a clip after its last finished segment, or after its first. The result is the clip so far. */
  stop(): void {
    this.stopper.abort();
    this.resume();
  }

  get paused(): boolean {
    return this.pausing !== undefined;
  }

  /** Stops after the block, frame or blob that is under way. The job keeps its memory and its turn. */
  pause(): void {
    if (this.pausing || this.settled) return;
    let end = (): void => undefined;
    this.pausing = { since: performance.now(), over: new Promise((resolve) => (end = resolve)), end };
  }

  resume(): void {
    if (!this.pausing) return;
    this.pausedMs += performance.now() - this.pausing.since;
    this.pausing.end();
    this.pausing = undefined;
  }

  private subscribe(wants: (event: JobEvent) => boolean): EventQueue {
    const queue = new EventQueue();
    if (this.settled) queue.close();
    this.listeners.set(queue, wants);
    return queue;
  }

  private emit(event: JobEvent): void {
    for (const [queue, wants] of this.settled ? [] : this.listeners) if (wants(event)) queue.put(event);
  }
}
