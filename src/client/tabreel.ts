import { fingerprint } from "../core/bytes";
import { required, TabreelError } from "../core/errors";
import type { Emit, Notice } from "../core/events";
import { blobsOf, defaultParts, type Manifest, type ModelSummary } from "../core/manifest";
import { ModelId, type AnyRequest } from "../core/request";
import { sum, type Picture } from "../core/tensor";
import { validate } from "../core/validate";
import { decodePng } from "../media/png";
import { allBlobsFor, settingsAfter, summarizePlan } from "../pipeline/plan";
import type { DevicePlan, JobPlan, Plan, PlanOptions, Settings } from "../pipeline/plan";
import { isLocked, JOB_LOCK, withLock } from "../storage/locks";
import { TensorCache } from "../storage/tensor-cache";
import { WeightStore } from "../storage/weight-store";
import { obstacle } from "./capabilities";
import { chooseDevice, withSpeed } from "./choose-device";
import { withSettings } from "./clip-settings";
import { Crew } from "./crew";
import { Job } from "./job";
import { withVoice } from "./live-voice";
import { planRequest } from "./plan-request";
import { outlayOn, runJob, type Errand } from "./run-job";
import { Shelf, type StoredModel } from "./shelf";
import { StageWorker } from "./stage-worker";

export interface TabreelOptions {
  /** The URL of the folder that holds the packs. */
  models: string | URL;
  /** False reads weights from the host as they are needed, which suits a host on the same disk. */
  storeWeights?: boolean;
}

export interface Abortable {
  signal?: AbortSignal | undefined;
}

export interface GenerateOptions extends Abortable {
  /** False saves decoding pictures after each step. */
  previews?: boolean;
}

export interface Clip {
  video: Blob;
  settings: Settings;
}

export interface Frames {
  /** Lossless PNGs. */
  frames: Blob[];
  /** The same frames as raw RGBA, one at a time. */
  pictures(): AsyncGenerator<Picture, void>;
  settings: Settings;
}

export interface StorageReport {
  models: StoredModel[];
  /** Weights that no model uses any more. */
  unusedBytes: number;
  cacheBytes: number;
}

const idOf = (model: string): string => validate(ModelId, model, "invalid-request");

/** Every method rejects with a `TabreelError`, and with the code `cancelled` after an abort. */
export class Tabreel {
  private readonly crew = new Crew();
  private readonly cache = new TensorCache();
  private readonly disposed = new AbortController();
  private readonly shelf: Shelf;

  constructor(
    host: string,
    store: WeightStore | undefined,
    private readonly standingNotices: Notice[],
  ) {
    this.shelf = new Shelf(host, store);
  }

  /** With no network, those that the browser has stored. */
  models(options: Abortable = {}): Promise<ModelSummary[]> {
    return this.job(options, async ({ signal }) => (await this.shelf.list(signal)).filter(({ kind }) => !kind)).result;
  }

  manifest(model: string, options: Abortable = {}): Promise<Manifest> {
    return this.job(options, ({ signal }) => this.shelf.manifest(idOf(model), signal)).result;
  }

  /** Checks a request and its inputs, and says what it would make. It does not look at the device. */
  outline(request: AnyRequest, options: Partial<PlanOptions> & Abortable = {}): Promise<Plan> {
    const { format = "mp4", previews = true } = options;
    return this.job(options, async ({ signal }) => {
      const plan = await planRequest(this.shelf, request, { format, previews }, signal);
      return summarizePlan(plan, await this.shelf.missing(allBlobsFor(plan)));
    }).result;
  }

  /**
   * Checks a request and says what it would take. It downloads no weights.
   * The first time on a device it runs the self-test and times some kernels, which takes a few seconds.
   */
  plan(request: AnyRequest, options: Partial<PlanOptions> & Abortable = {}): Promise<DevicePlan> {
    const { format = "mp4", previews = true } = options;
    return this.job(options, async ({ signal }): Promise<DevicePlan> => {
      const plan = await planRequest(this.shelf, request, { format, previews }, signal);
      let device = "";
      const notices = [...plan.notices];
      const note: Emit = (event) => {
        if (event.type === "device") device = event.description;
        if (event.type === "notice") notices.push({ code: event.code, message: event.message });
      };
      const chosen = await withSpeed(await chooseDevice(plan.backend, signal, note, plan.precision), signal);
      const fit = outlayOn(plan, chosen);
      return {
        ...summarizePlan(plan, await this.shelf.missing(allBlobsFor(plan))),
        notices: [...notices, ...fit.notices],
        device,
        gpuBytes: chosen.backend === "webgpu" ? Math.round(fit.bytes) : 0,
        estimatedSeconds: Math.round(required(fit.seconds, "the estimate")),
      };
    }).result;
  }

  generate(request: AnyRequest, options: GenerateOptions = {}): Job<Clip> {
    return this.make(request, "mp4", options, async ([video], { settings, omitPrompt }) => ({
      video: await withSettings(video, settings, { omitPrompt }),
      settings,
    }));
  }

  generateFrames(request: AnyRequest, options: GenerateOptions = {}): Job<Frames> {
    return this.make(request, "png", options, (frames, { settings }) => ({
      frames,
      settings,
      async *pictures() {
        for (const png of frames) yield await decodePng(png);
      },
    }));
  }

  /** Stores what a clip with default settings needs, for use offline. */
  download(model: string, options: Abortable = {}): Job<void> {
    return this.job(options, async (errand) => {
      const manifest = await this.shelf.pack(idOf(model), errand.signal);
      await this.inTurn(errand, () => this.shelf.stock(model, manifest, blobsOf(defaultParts(manifest)), errand));
    });
  }

  /** Stores a pack from the files of its folder. It takes the place of a hosted model with the same id. */
  importPack(files: Iterable<File>, options: Abortable & { id?: string } = {}): Job<ModelSummary> {
    const given = [...files];
    return this.job(options, (errand) => this.inTurn(errand, () => this.shelf.import(given, options.id, errand)));
  }

  /** Hashes a model's stored blobs. Damaged ones are deleted, so the next job downloads them again. */
  verifyModel(model: string, options: Abortable = {}): Promise<{ intact: number; damaged: number }> {
    return this.job(options, (errand) => this.inTurn(errand, () => this.shelf.verify(idOf(model), errand.signal)))
      .result;
  }

  removeModel(model: string, options: Abortable = {}): Promise<void> {
    return this.job(options, (errand) => this.inTurn(errand, () => this.shelf.remove(idOf(model), errand.signal)))
      .result;
  }

  removeUnusedWeights(options: Abortable = {}): Promise<void> {
    return this.job(options, (errand) => this.inTurn(errand, () => this.shelf.removeUnused(errand.signal))).result;
  }

  clearCache(options: Abortable = {}): Promise<void> {
    return this.job(options, () => this.cache.clear()).result;
  }

  storage(options: Abortable = {}): Promise<StorageReport> {
    return this.job(options, async ({ signal }) => {
      const { models, unused } = await this.shelf.stored(signal);
      return { models, unusedBytes: sum([...unused.values()]), cacheBytes: await this.cache.bytes() };
    }).result;
  }

  /** The L2 norm of each DiT layer's weights. It reads all of them, from the host if they are not stored. */
  weightNorms(model: string, options: Abortable = {}): Promise<number[]> {
    return this.job(options, async ({ signal }) => {
      const { dit } = (await this.shelf.manifest(idOf(model), signal)).parts;
      const key = await fingerprint(["weight norms", dit]);
      const known = await this.cache.get<number[]>(key);
      if (known) return known;
      const [worker, place] = [new StageWorker("norms"), this.shelf.placeOf(model)];
      const norms = await worker.call(signal, (remote) => remote.weightNorms(place, dit)).finally(() => worker.end());
      await this.cache.set(key, norms);
      return norms;
    }).result;
  }

  /** Cancels every job and frees the GPU. */
  dispose(): void {
    this.disposed.abort();
    this.crew.dismiss();
  }

  private job<Result>(options: Abortable, work: (errand: Errand) => Promise<Result>): Job<Result> {
    const signal = AbortSignal.any([this.disposed.signal, ...(options.signal ? [options.signal] : [])]);
    return new Job(signal, async (emit, pace) => work({ signal, emit, ...pace }));
  }

  private async inTurn<T>({ signal, emit }: Errand, work: () => Promise<T>): Promise<T> {
    if (await isLocked(JOB_LOCK)) {
      emit({ type: "notice", code: "waiting", message: "Waiting for another job, in this tab or another, to finish." });
    }
    return withLock(JOB_LOCK, signal, work);
  }

  private make<Result>(
    request: AnyRequest,
    format: PlanOptions["format"],
    { previews = true, ...options }: GenerateOptions,
    present: (files: Blob[], plan: JobPlan) => Result | Promise<Result>,
  ): Job<Result> {
    const { crew, cache, shelf } = this;
    return this.job(options, (errand) =>
      withVoice(request, errand, async (voice) => {
        const plan = await planRequest(shelf, request, { format, previews }, errand.signal);
        for (const notice of [...this.standingNotices, ...plan.notices]) errand.emit({ type: "notice", ...notice });
        const { files, frames } = await this.inTurn(errand, () =>
          runJob(plan, { crew, cache, shelf }, { ...errand, voice }),
        );
        return present(files, { ...plan, settings: settingsAfter(plan, frames) });
      }),
    );
  }
}

export async function createTabreel({ models, storeWeights = true }: TabreelOptions): Promise<Tabreel> {
  const reason = obstacle();
  if (reason) throw new TabreelError("unsupported", reason);
  if (!(typeof models === "string" || models instanceof URL) || !URL.canParse(models, location.href)) {
    throw new TabreelError("invalid-request", "models must be the URL of the folder that holds the packs.");
  }
  const host = new URL(models, location.href).href.replace(/\/?$/, "/");
  const store = storeWeights ? await WeightStore.open() : undefined;
  const message = "This browser cannot store the model, so it is downloaded again for each clip.";
  return new Tabreel(host, store, storeWeights && !store ? [{ code: "not-stored", message }] : []);
}
