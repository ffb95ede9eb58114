import { mapSeries } from "../core/async";
import { logError } from "../core/debug-log";
import type { DeviceReport } from "../core/device-report";
import { required, TabreelError, toTabreelError } from "../core/errors";
import { emitNotices, type Emit, type Notice } from "../core/events";
import type { Picture } from "../core/tensor";
import { validate, WebAddress } from "../core/validate";
import { decodePng } from "../media/png";
import type { DevicePlan, JobPlan, Plan, PlanOptions, Settings } from "../pipeline/plan";
import { allBlobsFor, summarizePlan } from "../pipeline/plan";
import type { FilmOutline } from "../pipeline/plan/export";
import { preparedInGroups } from "../request/batch/run";
import { parseFilm, type Film } from "../request/film/schema";
import { refuse } from "../request/refuse";
import { parseRemote, runsRemotely, type Remote, type RemoteOptions } from "../request/remote";
import { parseRequest, randomSeed, type AnyRequest, type ValidRequest } from "../request/schema";
import { forgetDevices } from "../storage/device-store";
import { WeightStore } from "../storage/weight-store";
import { unsupportedReason } from "./capabilities";
import { withSettings } from "./clip-settings";
import { checkDevice, type DeviceCheckOptions } from "./device/check-device";
import { inOrder } from "./in-order";
import type { Job, JobContext } from "./job";
import type { JobLimit } from "./job-limit";
import { checkAll } from "./jobs/batch";
import { EncodedParts } from "./jobs/encoded-parts";
import { enhanceAtEndpoint, enhanceOnDevice, findEnhancer, type EnhancerChoice } from "./jobs/enhance";
import { openFilm, runExport, type ExportedFilm } from "./jobs/export-film";
import type { ExportDevice } from "./jobs/export-networks";
import { withLiveAudio } from "./jobs/live-audio";
import { makeFilm, outlineFilm, type FilmContext, type FilmProgress } from "./jobs/make-film";
import { prefetchBatch } from "./jobs/prefetch";
import { outline, prepare } from "./jobs/prepare";
import { run, type JobOutput } from "./jobs/run";
import { StorageApi, type Abortable } from "./storage-api";

export type { Abortable, CatalogueOptions, StorageReport } from "./storage-api";

export interface TabreelOptions {
  /** The URL of the folder that holds the packs. */
  models: string | URL;
  /** False reads weights from the host as they are needed, which suits a host on the same disk. */
  storeWeights?: boolean;
  remote?: RemoteOptions | undefined;
  enhancer?: EnhancerChoice | undefined;
  /** A mirror of Hugging Face for `install`, or false for none. The default is what the host names, or else Hugging Face. */
  hub?: string | false | undefined;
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

export type BatchResult = { clip: Clip } | { error: TabreelError };

export interface BatchOptions extends GenerateOptions {
  /** Given each result, in order. No further job starts until it is done. */
  onResult?: (result: BatchResult, index: number) => unknown;
}

/** `backend` and `memory` are for the export's networks. Each shot has its own. */
export interface FilmOptions extends GenerateOptions, ExportDevice, FilmProgress {}

type Outline = Partial<Omit<PlanOptions, "remote">> & Abortable;

/** Every method rejects with a `TabreelError`, and with the code `cancelled` after an abort. */
export class Tabreel extends StorageApi {
  private remote: Remote | undefined;
  private chosenEnhancer: EnhancerChoice | undefined;
  private readonly encodedParts = new EncodedParts();

  constructor(
    host: string,
    store: WeightStore | undefined,
    private readonly standingNotices: Notice[],
    hub?: string | false,
  ) {
    super(host, store, hub);
  }

  /** For the app's queue and the CLI's batches. It is no part of the SDK. */
  static limitOf(reel: Tabreel): JobLimit {
    return reel.limit;
  }

  /** Later jobs run these stages on a server. Without one, all run on this device. */
  useRemote(remote: RemoteOptions | undefined): void {
    this.remote = remote && parseRemote(remote);
    this.limit.use(this.remote);
  }

  useEnhancer(enhancer: EnhancerChoice | undefined): void {
    this.chosenEnhancer = enhancer;
  }

  /** Checks a request and its inputs, and says what it would make. It does not look at the device. */
  outline(request: AnyRequest, options: Outline = {}): Promise<Plan> {
    return this.job(options, async (context) => this.summarize(await this.check(request, options, context))).result;
  }

  /**
   * Checks a request and says what it would take. It downloads no weights.
   * The first time on a device it runs the self-test and times some kernels, which takes a few seconds.
   */
  plan(request: AnyRequest, options: Outline = {}): Promise<DevicePlan> {
    return this.job(options, async (context): Promise<DevicePlan> => {
      let device = "";
      const notices: Notice[] = [];
      const emit: Emit = (event) => {
        if (event.type === "device") device = event.description;
        if (event.type === "notice") notices.push({ code: event.code, message: event.message });
      };
      const valid = parseRequest(request);
      const job = await prepare(valid, { ...this.planOptions(options), timed: true }, { ...context, emit });
      await this.checkEnhancer(valid, context);
      return {
        ...(await this.summarize(job)),
        notices,
        device,
        gpuBytes: job.device.backend === "webgpu" ? Math.round(job.resources.bytes) : 0,
        estimatedSeconds: Math.round(required(job.resources.seconds, "the estimate")),
      };
    }).result;
  }

  generate(request: AnyRequest, options: GenerateOptions = {}): Job<Clip> {
    return this.job(options, (context) => this.makeClip(request, options, context));
  }

  generateFrames(request: AnyRequest, options: GenerateOptions = {}): Job<Frames> {
    return this.job(options, async (context) => {
      const { files: frames, settings } = await this.make(request, { ...options, format: "png" }, context);
      async function* pictures(): AsyncGenerator<Picture, void> {
        for (const png of frames) yield await decodePng(png);
      }
      return { frames, settings, pictures };
    });
  }

  /** Checks every request first. A server then gets several at once. One that fails does not stop the rest. */
  generateBatch(requests: readonly AnyRequest[], options: BatchOptions = {}): Job<BatchResult[]> {
    return this.job(options, async (context) => {
      const { stopping, emit } = context;
      const checked = await checkAll(requests, (request) => this.check(request, options, context), context);
      const results: BatchResult[] = [];
      const item = { type: "item", count: requests.length } as const;
      const prepared = preparedInGroups(checked, (group) => this.prefetch(group, context));
      const outcomes = inOrder(prepared, context, async (request, control, index) => {
        if (stopping.aborted) return undefined;
        control.emit({ ...item, index, status: "started" });
        return { clip: await this.makeClip(request, options, { ...context, ...control }) };
      });
      for await (const [outcome] of outcomes) {
        const result = outcome.status === "fulfilled" ? outcome.value : { error: toTabreelError(outcome.reason) };
        if (!result) break;
        emit({ ...item, index: results.length, status: "clip" in result ? "finished" : "failed" });
        await options.onResult?.(result, results.length);
        results.push(result);
      }
      return results;
    });
  }

  /**
   * For a queue of your own: enhances and encodes these requests' prompts together, and gives the requests to run, with their seeds.
   * If that fails they are given back as they were, for each to meet its own error.
   */
  prepareBatch(requests: readonly AnyRequest[], options: Abortable = {}): Job<AnyRequest[]> {
    return this.job(options, (context) => this.prefetch(requests, context));
  }

  /** Checks a film and its files, and says what `makeFilm` would make. */
  outlineFilm(film: Film, options: FilmOptions = {}): Promise<FilmOutline> {
    return this.job(options, (context) => outlineFilm(parseFilm(film), options, this.forFilm(options, context))).result;
  }

  /** Checks the whole film first, then generates each shot that has no clip, and exports. */
  makeFilm(film: Film, options: FilmOptions = {}): Job<ExportedFilm> {
    return this.job(options, (context) => makeFilm(parseFilm(film), options, this.forFilm(options, context)));
  }

  /** Exports a film whose shots all have a `clip`. It runs beside other jobs, unless it needs a network. */
  exportFilm(film: Film, options: Abortable & ExportDevice = {}): Job<ExportedFilm> {
    return this.job(options, async (context) =>
      runExport(await openFilm(parseFilm(film), context.signal), this.forFilm(options, context)),
    );
  }

  /** Turns a few words into a detailed description. `text` events tell of it as it is written. */
  enhance(
    prompt: string,
    options: Abortable & Pick<AnyRequest, "seed" | "backend"> = {},
  ): Job<{ prompt: string; originalPrompt: string; seed: number }> {
    return this.job(options, async (context) => {
      const { seed = randomSeed(), backend } = options;
      const [enhanced] = await this.enhanced([{ prompt, seed, backend, enhance: true }], context);
      return { prompt: enhanced.prompt ?? "", originalPrompt: prompt, seed };
    });
  }

  /** Says what jobs would run on, what passed the self-test, and what to change for more speed. It downloads no model. */
  checkDevice(options: DeviceCheckOptions & Abortable = {}): Promise<DeviceReport> {
    const { backend, precision, kernels, memory, retest } = options;
    return this.job(options, (context) => {
      const check = (): Promise<DeviceReport> => checkDevice({ backend, precision, kernels, memory }, context.signal);
      return retest ? this.withJobLock(context, () => forgetDevices().then(check)) : check();
    }).result;
  }

  /** Cancels every job and frees the GPU. */
  dispose(): void {
    this.disposed.abort();
    this.workers.terminate();
  }

  private forFilm(options: FilmOptions, context: JobContext): FilmContext {
    const { backend, memory } = parseRequest({ prompt: "", backend: options.backend, memory: options.memory });
    return {
      ...context,
      device: { backend, memory },
      encodedParts: this.encodedParts,
      withJobLock: (work) => this.withJobLock(context, work),
      check: (request, inner) => this.check(request, options, inner),
      make: (request, inner) => this.makeClip(request, options, inner),
    };
  }

  private planOptions({ format = "mp4", previews = true }: Outline): PlanOptions {
    return { format, previews, remote: this.remote };
  }

  private async checkEnhancer({ enhance }: ValidRequest, { modelStore, signal }: JobContext): Promise<void> {
    if (enhance && typeof this.chosenEnhancer !== "object") await findEnhancer(modelStore, this.chosenEnhancer, signal);
  }

  private async check(given: AnyRequest, options: Outline, context: JobContext): Promise<JobPlan> {
    const request = parseRequest(given);
    const plan = await outline(request, this.planOptions(options), context);
    await this.checkEnhancer(request, context);
    return plan;
  }

  private async summarize(plan: JobPlan): Promise<Plan> {
    return summarizePlan(plan, await this.modelStore.missing(allBlobsFor(plan)));
  }

  /** Those that ask for it get their enhanced prompt, and the seed that it came from. */
  private async enhanced(requests: readonly AnyRequest[], context: JobContext): Promise<AnyRequest[]> {
    const enhancer = this.chosenEnhancer;
    const asking = requests
      .map(parseRequest)
      .flatMap(({ enhance, prompt, seed = randomSeed(), backend }, index) =>
        enhance ? { idea: prompt, seed, backend, index } : [],
      );
    if (asking.length === 0) return [...requests];
    const prompts = await (typeof enhancer === "object"
      ? enhanceAtEndpoint(enhancer, asking, context)
      : this.onDevice(this.remote, context, (inner) =>
          enhanceOnDevice({ id: enhancer, backend: asking[0].backend }, asking, inner),
        ));
    return asking.reduce(
      (all, { idea, seed, index }, place) =>
        all.with(index, { ...all[index], enhance: false, seed, prompt: prompts[place], originalPrompt: idea }),
      [...requests],
    );
  }

  private async prefetch(given: readonly AnyRequest[], context: JobContext): Promise<AnyRequest[]> {
    let requests = [...given];
    if (context.stopping.aborted) return requests;
    try {
      requests = await this.enhanced(requests, context);
      const plans = await mapSeries(requests, (request) => this.check(request, {}, context));
      requests = requests.map((request, index) => ({ ...request, seed: plans[index].settings.seed }));
      await this.withJobLock(context, () => prefetchBatch(plans, context));
    } catch (error) {
      context.signal.throwIfAborted();
      logError("A batch's prompts were not prepared together", error);
    }
    return requests;
  }

  private async makeClip(request: AnyRequest, options: GenerateOptions, context: JobContext): Promise<Clip> {
    const { files, settings } = await this.make(request, options, context);
    return { video: await withSettings(files[0], settings, { omitPrompt: request.omitPrompt ?? false }), settings };
  }

  private make(given: AnyRequest, options: Outline, outer: JobContext): Promise<JobOutput> {
    let request = parseRequest(given);
    return withLiveAudio(request, outer, async (context) => {
      if (request.enhance) {
        // A request that cannot run is refused before its prompt is enhanced.
        await this.check(given, options, context);
        request = parseRequest((await this.enhanced([given], context))[0]);
      }
      emitNotices(context.emit, this.standingNotices);
      const job = await prepare(request, this.planOptions(options), context);
      const start = (): Promise<JobOutput> => this.onDevice(job.remote, context, (inner) => run(job, inner));
      return runsRemotely(job.remote, "denoise") ? this.limit.hold(context, start) : start();
    });
  }

  /** Only jobs whose DiT is on a server run side by side. */
  private onDevice<T>(
    remote: Remote | undefined,
    context: JobContext,
    work: (context: JobContext) => Promise<T>,
  ): Promise<T> {
    if (runsRemotely(remote, "denoise")) return this.sharingDevice(context, work);
    return this.withJobLock(context, () => work(context));
  }
}

export async function createTabreel(options: TabreelOptions): Promise<Tabreel> {
  const { models, storeWeights = true, remote, enhancer, hub } = options;
  const reason = unsupportedReason();
  if (reason) throw new TabreelError("unsupported", reason);
  if (!(typeof models === "string" || models instanceof URL) || !URL.canParse(models, location.href))
    refuse("models must be the URL of the folder that holds the packs.");
  if (hub) validate(WebAddress, hub, "invalid-request", "hub");
  const host = new URL(models, location.href).href.replace(/\/?$/, "/");
  const store = storeWeights ? await WeightStore.open() : undefined;
  const message = "This browser cannot store the model, so it is downloaded again for each clip.";
  const reel = new Tabreel(host, store, storeWeights && !store ? [{ code: "not-stored", message }] : [], hub);
  reel.useRemote(remote);
  reel.useEnhancer(enhancer);
  return reel;
}
