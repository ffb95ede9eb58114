import { proxy, wrap } from "comlink";
import { addLogEntry, logged } from "../../core/debug-log";
import { fromOutcome, TabreelError, type Outcome } from "../../core/errors";
import type { WorkerApi, WorkerMessage } from "../../pipeline/stages";
import { spawn } from "./spawn";

export type Method = keyof WorkerApi;
export type Call<Name extends Method> = [method: Name, ...inputs: Parameters<WorkerApi[Name]>];
export type ResultOf<Name extends Method> = Awaited<ReturnType<WorkerApi[Name]>>;

/** The first worker that needs onnxruntime compiles it, and the page keeps it for the others. */
let ortModule: object | undefined;

/** One worker. comlink never settles a call whose worker is gone, so every call races against that. */
export class StageWorker {
  /** What it has allocated on its GPU device. */
  gpuBytes = 0;
  private readonly worker: Worker;
  private readonly remote: Record<Method, (...inputs: unknown[]) => Promise<unknown>>;
  private readonly ended = new AbortController();

  constructor(role: string, onGpuBytes?: () => void) {
    this.worker = spawn(role);
    this.remote = wrap<typeof this.remote>(this.worker);
    if (ortModule) this.remote.reuseOrtModule(ortModule).catch(logged("A worker has to compile onnxruntime again"));
    let started = false;
    const stopped = (reason: string): void =>
      this.end(new TabreelError(started ? "device-lost" : "failed", `the ${role} worker stopped: ${reason}.`));
    this.worker.addEventListener("error", ({ message }) => stopped(message || "its script did not load"));
    this.worker.addEventListener("message", ({ data }: MessageEvent<WorkerMessage>) => {
      if ("gpuBytes" in data && this.alive) {
        this.gpuBytes = data.gpuBytes;
        onGpuBytes?.();
      } else if ("log" in data) {
        addLogEntry(data.log);
      } else if ("ortModule" in data) {
        ortModule ??= data.ortModule;
      } else if ("lifeLock" in data) {
        started = true;
        // No event tells of a worker that the browser has killed, but its lock then comes free.
        void navigator.locks.request(data.lifeLock, () => stopped("the browser ended it"));
      }
    });
  }

  get alive(): boolean {
    return !this.ended.signal.aborted;
  }

  /** A failure or an abort ends the worker, which stops its work and frees its GPU memory. */
  async call<Name extends Method>(signal: AbortSignal, ...[method, ...inputs]: Call<Name>): Promise<ResultOf<Name>> {
    const stop = AbortSignal.any([signal, this.ended.signal]);
    const settled = new AbortController();
    try {
      stop.throwIfAborted();
      const stopped = new Promise<never>((_, reject) => {
        stop.addEventListener("abort", () => reject(stop.reason as Error), { signal: settled.signal });
      });
      const sent = (inputs as unknown[]).map((input) => (typeof input === "function" ? proxy(input) : input));
      return fromOutcome((await Promise.race([this.remote[method](...sent), stopped])) as Outcome<ResultOf<Name>>);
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
    this.gpuBytes = 0;
  }
}

/** In a worker that lasts for this one call. */
export function callOnce<Name extends Method>(
  role: string,
  signal: AbortSignal,
  ...call: Call<Name>
): Promise<ResultOf<Name>> {
  const worker = new StageWorker(role);
  return worker.call<Name>(signal, ...call).finally(() => worker.end());
}
