import { proxy } from "comlink";
import type { DecodeInput, Site, Stages } from "../stages/types";
import { StageWorker } from "./stage-worker";

type Role = "encoder" | "dit" | "decoder";

/** Starts a worker for each role when it is needed. Only the DiT's, whose weights are slow to load, outlives a job. */
export class Crew {
  private readonly workers = new Map<Role, { worker: StageWorker; holds: string }>();

  stagesFor(site: Site, signal: AbortSignal): Stages {
    const hire = (role: Role, ...holds: unknown[]): StageWorker =>
      this.hire(role, JSON.stringify([site.device, holds]));
    const decoderFor = ({ decoder, latents }: DecodeInput): StageWorker =>
      hire("decoder", decoder, latents.shape.slice(2));
    return {
      encodeText: (input, onProgress) =>
        hire("encoder")
          .call(signal, (remote) => remote.encodeText(site, input, proxy(onProgress)))
          .finally(() => this.dismiss("encoder")),
      denoise: (input, onProgress, onStep) => {
        // An error that went through the worker would lose its code, so a failed step stops the call from this side.
        const failed = new AbortController();
        const step: typeof onStep = (...news) =>
          Promise.resolve(onStep(...news)).catch((error: unknown) => failed.abort(error));
        return hire("dit", input.dit, input.latentShape).call(AbortSignal.any([signal, failed.signal]), (remote) =>
          remote.denoise(site, input, proxy(onProgress), proxy(step)),
        );
      },
      preview: (input) => decoderFor(input).call(signal, (remote) => remote.preview(site, input)),
      render: (input, onProgress) =>
        decoderFor(input).call(signal, (remote) => remote.render(site, input, proxy(onProgress))),
    };
  }

  /** Ends the given roles' workers, or all of them. */
  dismiss(...roles: Role[]): void {
    for (const role of roles.length > 0 ? roles : [...this.workers.keys()]) {
      this.workers.get(role)?.worker.end();
      this.workers.delete(role);
    }
  }

  /**
   * A worker keeps its device, the first weights it loads, and a pool of buffers for each shape it has seen.
   * So when any of those changes, a new worker takes its place.
   */
  private hire(role: Role, holds: string): StageWorker {
    const current = this.workers.get(role);
    if (current?.holds === holds && current.worker.alive) return current.worker;
    this.dismiss(role);
    const worker = new StageWorker(role);
    this.workers.set(role, { worker, holds });
    return worker;
  }
}
