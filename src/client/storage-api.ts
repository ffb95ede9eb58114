import { mapSeries } from "../core/async";
import { fingerprint } from "../core/bytes";
import { logError, logged } from "../core/debug-log";
import { TabreelError } from "../core/errors";
import { sum } from "../core/tensor";
import { validate } from "../core/validate";
import { PUBLISHED_MODELS } from "../models/catalogue";
import { allBlobsOf, blobsOf, defaultParts, summaryOf, type Manifest, type ModelSummary } from "../models/manifest";
import type { RetryPolicy } from "../net/download";
import type { CheckpointKind } from "../pipeline/stages";
import type { MediaSource } from "../request/inputs";
import { ModelId } from "../request/schema";
import { deleteDrafts, draftBytes } from "../storage/drafts";
import { INSTALL_LOCK, isLocked, JOB_LOCK, withLock } from "../storage/locks";
import { describeLora, type StoredLora } from "../storage/lora-store";
import { DEFAULT_HUB, ModelStore, ONE_QUICK_TRY, type StoredModel } from "../storage/model-store";
import { TensorCache } from "../storage/tensor-cache";
import type { WeightStore } from "../storage/weight-store";
import { listCatalogue, type CatalogueEntry } from "./catalogue";
import { estimateClip, type DeviceFields } from "./estimate-clip";
import { Job, type JobContext } from "./job";
import { JobLimit } from "./job-limit";
import { checkCheckpointOptions, importCheckpoint, namedFile, type CheckpointOptions } from "./jobs/import-checkpoint";
import { installFromHub } from "./jobs/install";
import { openLora } from "./jobs/open-loras";
import { SharedWorkers } from "./stages/shared-workers";
import { callOnce } from "./stages/stage-worker";
import { WorkerPool } from "./stages/worker-pool";

export interface Abortable {
  signal?: AbortSignal | undefined;
}

export interface StorageReport {
  models: StoredModel[];
  /** Weights that no model uses: those of deleted models, and of unfinished installs. */
  unusedBytes: number;
  cacheBytes: number;
}

export interface CatalogueOptions extends Abortable, DeviceFields {
  /** The models to time on this device. The default is all of them. */
  estimate?: readonly string[] | undefined;
}

const idOf = (model: string): string => validate(ModelId, model, "invalid-request");

/** The half of a client that looks after models, LoRAs and the cache. */
export class StorageApi {
  protected readonly cache = new TensorCache();
  protected readonly workers = new WorkerPool();
  protected readonly limit = new JobLimit();
  protected readonly disposed = new AbortController();
  protected readonly modelStore: ModelStore;

  constructor(
    host: string,
    store: WeightStore | undefined,
    private readonly hub: string | false | undefined,
  ) {
    this.modelStore = new ModelStore(host, store);
  }

  /** With no network, those that the browser has stored. If it has none, `retry: false` makes this fail at once. */
  models({ retry = true, ...options }: Abortable & { retry?: boolean } = {}): Promise<ModelSummary[]> {
    return this.job(options, async ({ signal }) => {
      const packs = await this.modelStore.list(signal, retry ? undefined : ONE_QUICK_TRY);
      return packs.filter(({ kind }) => !kind);
    }).result;
  }

  /**
   * Every model that is here or can be installed, with what its default clip takes on this device.
   * It downloads no weights, and does not contact the hub. The first estimate on a device takes a few seconds.
   */
  catalogue(options: CatalogueOptions = {}): Promise<CatalogueEntry[]> {
    return this.job(options, async ({ signal }) => {
      const { estimate: wanted, backend, precision, kernels, memory } = options;
      const hub = await this.hubAddress(signal, ONE_QUICK_TRY).catch((error: unknown) => {
        logError("The host did not say which hub to use", error);
        return DEFAULT_HUB;
      });
      return mapSeries(await listCatalogue(this.modelStore, hub, signal), async (listed) => {
        if (wanted && !wanted.includes(listed.entry.id)) return listed.entry;
        const estimate = await estimateClip(listed, { backend, precision, kernels, memory }, signal);
        return { ...listed.entry, estimate };
      });
    }).result;
  }

  /** The host's prompt enhancer, if it has one. */
  enhancer(options: Abortable = {}): Promise<(ModelSummary & { ready: boolean }) | undefined> {
    return this.job(options, async ({ signal }) => {
      const found = await this.modelStore.helper("enhancer", signal);
      const missing = found && (await this.modelStore.missing(allBlobsOf(found.manifest)));
      return found && { ...summaryOf(found.id, found.manifest), ready: missing?.length === 0 };
    }).result;
  }

  manifest(model: string, options: Abortable = {}): Promise<Manifest> {
    return this.job(options, ({ signal }) => this.modelStore.manifest(idOf(model), signal)).result;
  }

  /** Stores what a clip with default settings needs, for use offline. */
  download(model: string, options: Abortable = {}): Job<void> {
    return this.job(options, async (context) => {
      await this.downloadPack(idOf(model), context);
    });
  }

  /**
   * Stores a model: the host's pack if there is one, and otherwise the catalogue's published files, which are fetched
   * from the hub, verified and converted. After an abort, a reload or a failure, the same call goes on from there.
   */
  install(model: string, options: Abortable = {}): Job<ModelSummary> {
    return this.job(options, async (context) => {
      const id = idOf(model);
      const { signal, modelStore } = context;
      return this.installing(context, async () => {
        const source = await modelStore.sourceOf(id, signal);
        if (source === "host" || source === "files") return this.downloadPack(id, context);
        const kept = source && (await modelStore.pack(id, signal));
        if (kept && (await modelStore.missing(allBlobsOf(kept))).length === 0) return summaryOf(id, kept);
        if (PUBLISHED_MODELS.get(id)?.isBundled) return installFromHub(id, undefined, context);
        const hub = await this.hubAddress(signal);
        if (hub) return installFromHub(id, hub, context);
        throw new TabreelError("model-not-found", `this site has no model named ${id}, and installs none from a hub.`);
      });
    });
  }

  /** Stores a pack from the files of its folder. It takes the place of a hosted model with the same id. */
  importPack(files: Iterable<File>, options: Abortable & { id?: string } = {}): Job<ModelSummary> {
    const given = [...files];
    return this.job(options, (context) =>
      this.withJobLock(context, () => this.modelStore.import(given, options.id, context)),
    );
  }

  /** Tells a Wan DiT, a text encoder and a LoRA apart by their contents. For any other file, the error says what it is. */
  identifyCheckpoint(file: Blob, options: Abortable = {}): Promise<CheckpointKind> {
    return this.job(options, ({ signal }) =>
      callOnce("installer", signal, "identifyCheckpoint", file, namedFile(file).name),
    ).result;
  }

  /**
   * Converts a DiT or a text encoder, and stores it as a model with the other parts of `base`. Those are downloaded if
   * they are not stored, and stay when the base is removed.
   */
  importCheckpoint(file: Blob, options: CheckpointOptions & Abortable): Job<ModelSummary> {
    return this.job({ ...options }, (context) => {
      const source = namedFile(file);
      const checked = checkCheckpointOptions(options);
      return this.installing(context, () =>
        importCheckpoint(source, checked, context, (work) => this.withJobLock(context, work)),
      );
    });
  }

  /** Hashes a model's stored blobs. Damaged ones are deleted, so the next job downloads them again. */
  verifyModel(model: string, options: Abortable = {}): Promise<{ intact: number; damaged: number }> {
    return this.job(options, (context) =>
      this.withJobLock(context, () => this.modelStore.verify(idOf(model), context.signal)),
    ).result;
  }

  removeModel(model: string, options: Abortable = {}): Promise<void> {
    return this.job(options, (context) =>
      this.deleting(context, () => this.modelStore.remove(idOf(model), context.signal)),
    ).result;
  }

  removeUnusedWeights(options: Abortable = {}): Promise<void> {
    return this.job(options, (context) =>
      this.deleting(context, async () => {
        await this.modelStore.removeUnused(context.signal);
        if (this.modelStore.canStore) await deleteDrafts();
      }),
    ).result;
  }

  clearCache(options: Abortable = {}): Promise<void> {
    return this.job(options, () => this.cache.clear()).result;
  }

  storage(options: Abortable = {}): Promise<StorageReport> {
    return this.job(options, async ({ signal }) => {
      const { models, unused } = await this.modelStore.stored(signal);
      const drafts = this.modelStore.canStore ? await draftBytes().catch(logged("Weighing the drafts")) : 0;
      return { models, unusedBytes: sum([...unused.values(), drafts ?? 0]), cacheBytes: await this.cache.bytes() };
    }).result;
  }

  /** The L2 norm of each DiT layer's weights. It reads all of them, from the host if they are not stored. */
  weightNorms(model: string, options: Abortable = {}): Promise<number[]> {
    return this.job(options, async ({ signal }) => {
      const { dit } = (await this.modelStore.manifest(idOf(model), signal)).parts;
      const key = await fingerprint(["weight norms", dit]);
      const known = await this.cache.get<number[]>(key);
      if (known) return known;
      const norms = await callOnce("norms", signal, "weightNorms", this.modelStore.locationOf(model), dit);
      await this.cache.set(key, norms);
      return norms;
    }).result;
  }

  /** Checks a LoRA's file and keeps it. A request can then name it by its `sha256` alone. */
  addLora(file: MediaSource, options: Abortable = {}): Promise<StoredLora> {
    return this.job(options, async ({ signal }) => {
      const lora = await openLora(file, signal);
      await this.modelStore.loras.keep(lora);
      return describeLora(lora);
    }).result;
  }

  loras(options: Abortable = {}): Promise<StoredLora[]> {
    return this.job(options, () => this.modelStore.loras.list()).result;
  }

  removeLora(sha256: string, options: Abortable = {}): Promise<void> {
    return this.job(options, (context) => this.withJobLock(context, () => this.modelStore.loras.remove(sha256))).result;
  }

  protected job<Result>(options: Abortable, work: (context: JobContext) => Promise<Result>): Job<Result> {
    const signal = AbortSignal.any([this.disposed.signal, ...(options.signal ? [options.signal] : [])]);
    const { cache, workers, limit, modelStore } = this;
    return new Job(signal, async (control) => work({ ...control, cache, workers, limit, modelStore }));
  }

  /** Nothing if installing from a hub is turned off. */
  private async hubAddress(signal: AbortSignal, retries?: RetryPolicy): Promise<string | undefined> {
    const hub = this.hub ?? (await this.modelStore.hub(signal, retries));
    return hub ? hub.replace(/\/+$/, "") : undefined;
  }

  private async downloadPack(id: string, context: JobContext): Promise<ModelSummary> {
    const manifest = await this.modelStore.pack(id, context.signal);
    const blobs = blobsOf(defaultParts(manifest));
    await this.withJobLock(context, () => this.modelStore.ensureDownloaded(id, manifest, blobs, context));
    return summaryOf(id, manifest);
  }

  private async installing<T>({ signal, emit }: JobContext, work: () => Promise<T>): Promise<T> {
    if (!this.modelStore.canStore) throw new TabreelError("unsupported", "this browser cannot store a model.");
    if (await isLocked(INSTALL_LOCK))
      emit({ type: "notice", code: "waiting", message: "Waiting for another install, in this tab or another." });
    return withLock(INSTALL_LOCK, signal, work);
  }

  /** Neither a job nor an install may be using what is deleted. */
  private deleting(context: JobContext, work: () => Promise<void>): Promise<void> {
    return withLock(INSTALL_LOCK, context.signal, () => this.withJobLock(context, work));
  }

  protected async withJobLock<T>({ signal, emit }: JobContext, work: () => Promise<T>, mode?: LockMode): Promise<T> {
    if (await isLocked(JOB_LOCK, mode))
      emit({ type: "notice", code: "waiting", message: "Waiting for another job, in this tab or another, to finish." });
    return withLock(JOB_LOCK, signal, work, mode);
  }

  /** For work that runs beside other such work, as most of it is on a server. */
  protected sharingDevice<T>(context: JobContext, work: (shared: JobContext) => Promise<T>): Promise<T> {
    const shared: JobContext = {
      ...context,
      workers: new SharedWorkers(this.workers),
      withKeys: (keys, stage) => withLock(`tabreel-stage/${keys.join()}`, context.signal, stage),
    };
    return this.withJobLock(context, () => work(shared), "shared");
  }
}
