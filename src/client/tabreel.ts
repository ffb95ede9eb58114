import { required, TabreelError } from "../core/errors";
import type { Emit, Notice } from "../core/events";
import type { Manifest, ModelSummary } from "../core/manifest";
import { ModelId, parseRequest, type GenerateRequest } from "../core/request";
import { validate } from "../core/validate";
import { chooseVideoFormat } from "../media/mp4";
import { fetchIndex, fetchManifest, packUrl } from "../net/pack-host";
import {
  planJob,
  summarizePlan,
  type DevicePlan,
  type JobPlan,
  type PlanOptions,
  type Settings,
} from "../pipeline/plan";
import { TensorCache } from "../storage/tensor-cache";
import { WeightStore } from "../storage/weight-store";
import { chooseDevice, withSpeed } from "./choose-device";
import { Crew } from "./crew";
import { Job } from "./job";
import { fitTo, runJob } from "./run-job";

const JOB_LOCK = "tabreel-job";

export interface TabreelOptions {
  /** The URL of the folder that holds the packs. */
  models: string | URL;
  /** False reads weights from the host as they are needed, which suits a host on the same disk. */
  storeWeights?: boolean;
}

export interface GenerateOptions {
  signal?: AbortSignal | undefined;
  /** False saves decoding a picture after each step. */
  previews?: boolean;
}

export interface Clip {
  video: Blob;
  settings: Settings;
}

export interface Frames {
  /** Lossless PNGs. */
  frames: Blob[];
  settings: Settings;
}

export class Tabreel {
  private readonly crew = new Crew();
  private readonly cache = new TensorCache();
  private readonly disposed = new AbortController();

  constructor(
    private readonly host: string,
    private readonly store: WeightStore | undefined,
    private readonly standingNotices: Notice[],
  ) {}

  models(): Promise<ModelSummary[]> {
    return fetchIndex(this.host);
  }

  async manifest(model: string): Promise<Manifest> {
    return fetchManifest(this.host, validate(ModelId, model, "invalid-request"));
  }

  /**
   * Checks a request and says what it would take. It downloads no weights.
   * The first time on a device it runs the self-test and times some kernels, which takes a few seconds.
   */
  async plan(
    request: GenerateRequest,
    options: Partial<PlanOptions> & Pick<GenerateOptions, "signal"> = {},
  ): Promise<DevicePlan> {
    const { format = "mp4", previews = true } = options;
    const signal = this.signalWith(options.signal);
    const plan = await this.planJob(request, { format, previews }, signal);
    let device = "";
    const notices = [...plan.notices];
    const note: Emit = (event) => {
      if (event.type === "device") device = event.description;
      if (event.type === "notice") notices.push({ code: event.code, message: event.message });
    };
    const chosen = await withSpeed(await chooseDevice(plan.backend, signal, note, plan.precision), signal);
    const fit = fitTo(plan, chosen);
    return {
      ...summarizePlan(plan, (await this.store?.missing(plan.blobs)) ?? plan.blobs),
      notices: [...notices, ...fit.notices],
      device,
      gpuBytes: chosen.backend === "webgpu" ? Math.round(fit.bytes) : 0,
      estimatedSeconds: Math.round(required(fit.seconds, "the estimate")),
    };
  }

  generate(request: GenerateRequest, options: GenerateOptions = {}): Job<Clip> {
    return this.start(request, "mp4", options, ([video], settings) => ({ video, settings }));
  }

  generateFrames(request: GenerateRequest, options: GenerateOptions = {}): Job<Frames> {
    return this.start(request, "png", options, (frames, settings) => ({ frames, settings }));
  }

  /** Cancels every job and frees the GPU. */
  dispose(): void {
    this.disposed.abort();
    this.crew.dismiss();
  }

  private async planJob(input: GenerateRequest, options: PlanOptions, signal?: AbortSignal): Promise<JobPlan> {
    const request = parseRequest(input);
    const plan = planJob(request, await fetchManifest(this.host, request.model, signal), options);
    if (plan.format === "mp4") await chooseVideoFormat(plan.size, plan.manifest.fps);
    return plan;
  }

  private start<Result>(
    request: GenerateRequest,
    format: PlanOptions["format"],
    { signal: callerSignal, previews = true }: GenerateOptions,
    present: (files: Blob[], settings: Settings) => Result,
  ): Job<Result> {
    const signal = this.signalWith(callerSignal);
    return new Job(signal, async (emit) => {
      const plan = await this.planJob(request, { format, previews }, signal);
      for (const notice of [...this.standingNotices, ...plan.notices]) emit({ type: "notice", ...notice });
      if ((await navigator.locks.query()).held?.some(({ name }) => name === JOB_LOCK)) {
        emit({
          type: "notice",
          code: "waiting",
          message: "Waiting for another job, in this tab or another, to finish.",
        });
      }
      // The lock gives the GPU to one job at a time, and keeps a background tab from being frozen.
      const { crew, cache, store } = this;
      const pack = packUrl(this.host, plan.settings.model);
      const run = (): Promise<Blob[]> => runJob(plan, pack, { crew, cache, store }, signal, emit);
      const files = await navigator.locks.request(JOB_LOCK, { signal }, run);
      return present(files, plan.settings);
    });
  }

  private signalWith(signal: AbortSignal | undefined): AbortSignal {
    return AbortSignal.any([this.disposed.signal, ...(signal ? [signal] : [])]);
  }
}

export async function createTabreel({ models, storeWeights = true }: TabreelOptions): Promise<Tabreel> {
  if (!isSecureContext) {
    const detail = `Tabreel needs HTTPS or localhost: browsers keep WebGPU, storage and video encoding from ${origin}.`;
    throw new TabreelError("unsupported", detail);
  }
  const host = new URL(models, location.href).href.replace(/\/?$/, "/");
  const store = storeWeights ? await WeightStore.open() : undefined;
  const message = "This browser cannot store the model, so it is downloaded again for each clip.";
  return new Tabreel(host, store, storeWeights && !store ? [{ code: "not-stored", message }] : []);
}
