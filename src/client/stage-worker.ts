import { wrap, type Remote } from "comlink";
import { fromOutcome, TabreelError, type Outcome } from "../core/errors";
import type { StageWorkerApi } from "../stages/types";

/** One worker. comlink never settles a call whose worker is gone, so every call races against that. */
export class StageWorker {
  private readonly worker: Worker;
  private readonly remote: Remote<StageWorkerApi>;
  private readonly ended = new AbortController();

  constructor(role: string) {
    this.worker = new Worker(new URL("../../workers/stage.ts", import.meta.url), { type: "module", name: role });
    this.remote = wrap<StageWorkerApi>(this.worker);
    this.worker.addEventListener("error", ({ message }) => {
      this.end(new TabreelError("failed", `the ${role} worker stopped: ${message || "its script did not load"}.`));
    });
  }

  get alive(): boolean {
    return !this.ended.signal.aborted;
  }

  /** A failure or an abort ends the worker, which stops its work and frees its GPU memory. */
  async call<T>(signal: AbortSignal, invoke: (remote: Remote<StageWorkerApi>) => Promise<Outcome<T>>): Promise<T> {
    const stop = AbortSignal.any([signal, this.ended.signal]);
    const settled = new AbortController();
    try {
      stop.throwIfAborted();
      const stopped = new Promise<never>((_, reject) => {
        stop.addEventListener("abort", () => reject(stop.reason as Error), { signal: settled.signal });
      });
      return fromOutcome(await Promise.race([invoke(this.remote), stopped]));
    } catch (error) {
      this.end();
      throw error;
    } finally {
      settled.abort();
    }
  }

  end(reason = new TabreelError("cancelled", "the worker was ended.")): void {
    this.ended.abort(reason);
    this.worker.terminate();
  }
}
