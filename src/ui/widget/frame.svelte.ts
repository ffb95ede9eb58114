import type {
  CatalogueEntry,
  DevicePlan,
  GenerateRequest,
  ModelSummary,
  RemoteOptions,
  RemoteStage,
  Tabreel,
} from "../../index";
import { capabilities, createTabreel, TabreelError, toTabreelError } from "../../index";
import { PUBLISHED_MODELS } from "../../models/catalogue";
import { mapFiles } from "../../request/files";
import { parseRequest } from "../../request/schema";
import { SMALL_DOWNLOAD_BYTES } from "../shared/presets";
import { Run } from "../shared/run.svelte";
import { connect, type Configuration, type FromFrame, type Link, type ToFrame } from "./protocol";
import { WidgetInstall } from "./widget-install.svelte";

/** A large download, or a notice of what is `leaving` the device, that waits for the visitor's answer. */
export interface Consent {
  plan: DevicePlan;
  leaving: string | undefined;
  answer: (agreed: boolean) => void;
}

/** The iframe's side of a widget. Jobs run in the order in which they were asked for. */
export class Frame {
  configuration = $state.raw<Configuration>();
  reel = $state.raw<Tabreel>();
  models = $state.raw<ModelSummary[]>([]);
  run = $state.raw<Run>();
  consent = $state.raw<Consent>();
  /** A model that only the hub has, which waits for the visitor's answer too. */
  installConsent = $state.raw<{ entry: CatalogueEntry; answer: (agreed: boolean) => void }>();
  install = $state.raw<WidgetInstall>();
  /** Why the last job failed, or the owner's own words for refusing it. */
  error = $state.raw<TabreelError | string>();
  pendingJobs = $state(0);

  private readonly link: Link<FromFrame>;
  private readonly aborts = new Map<number, AbortController>();
  private agreedToSend: string | undefined;
  private lastSetupError: string | undefined;
  private turn: Promise<void>;

  constructor(parentOrigin: string) {
    this.link = connect<ToFrame>(
      () => parent,
      parentOrigin,
      (message) => this.receive(message),
    );
    this.link.send({ type: "hello" });
    this.turn = this.open().then(
      () => this.link.send({ type: "ready" }),
      (error: unknown) => this.link.send({ type: "unsupported", reason: toTabreelError(error).detail }),
    );
    const tellHeight = (): void =>
      this.link.send({ type: "resize", height: Math.ceil(document.body.getBoundingClientRect().height) });
    new ResizeObserver(() => this.reel && tellHeight()).observe(document.body);
  }

  ask(request: GenerateRequest): void {
    this.error = undefined;
    this.link.send({ type: "ask", request });
  }

  /** Tells the page of each fault once, however often other attributes change. */
  reportSetup(error: TabreelError | undefined): void {
    if (error && error.message !== this.lastSetupError)
      this.link.send({ type: "setup-error", failure: { code: error.code, detail: error.detail } });
    this.lastSetupError = error?.message;
  }

  /** It is the frame's own server and no other, as the frame could reach what the page may not. */
  private get remote(): RemoteOptions | undefined {
    const stages = this.configuration?.remote?.stages as RemoteStage[] | undefined;
    const token = (): string => this.configuration?.remote?.token ?? "";
    return stages && { url: new URL(".", location.href).href, token, ...(stages.length > 0 && { stages }) };
  }

  private async open(): Promise<void> {
    const { reason } = await capabilities();
    if (reason) throw new TabreelError("unsupported", reason);
    const reel = await createTabreel({ models: "models/" });
    this.models = await reel.models();
    this.reel = reel;
  }

  private configure(configuration: Configuration): void {
    // The last error may have been the old locks' doing.
    if (JSON.stringify(configuration.locks) !== JSON.stringify(this.configuration?.locks)) this.error = undefined;
    this.configuration = configuration;
  }

  private receive(message: ToFrame): void {
    if (message.type === "configure") this.configure(message);
    if (message.type === "refuse") this.error = message.reason;
    if (message.type === "cancel") this.aborts.get(message.id)?.abort();
    if (message.type !== "generate") return;
    const { id, request } = message;
    const abort = new AbortController();
    this.aborts.set(id, abort);
    this.pendingJobs++;
    this.turn = this.turn
      .then(() => this.generate(id, request, abort.signal))
      .catch((thrown: unknown) => {
        const error = abort.signal.aborted
          ? new TabreelError("cancelled", "the job was cancelled.")
          : toTabreelError(thrown);
        const { code, detail, stage } = error;
        if (code !== "cancelled") this.error = error;
        this.link.send({ type: "error", id, failure: { code, detail, stage } });
      })
      .finally(() => {
        this.aborts.delete(id);
        this.pendingJobs--;
      });
  }

  private async generate(id: number, request: GenerateRequest, signal: AbortSignal): Promise<void> {
    const { reel } = this;
    if (!reel) throw new TabreelError("unsupported", "the widget did not start.");
    // One that was cancelled while it waited leaves the last clip on the screen.
    signal.throwIfAborted();
    this.run = undefined;
    this.error = undefined;
    if (request.enhance) throw new TabreelError("invalid-request", "the widget has no enhancer. Use the SDK.");
    await mapFiles(request, (source) => {
      if (typeof source === "string")
        throw new TabreelError("invalid-request", "the widget's frame takes files, and no URLs.");
    });
    reel.useRemote(this.remote);
    const plan = await this.planWithInstalls(reel, request, signal);
    const leaving = plan.notices.find(({ code }) => code === "remote")?.message;
    const unagreed = leaving === this.agreedToSend ? undefined : leaving;
    if (unagreed ?? plan.downloadBytes > SMALL_DOWNLOAD_BYTES) await this.obtainConsent(plan, unagreed, signal);
    this.agreedToSend = leaving ?? this.agreedToSend;

    signal.throwIfAborted();
    const run = (this.run = new Run(reel, request));
    signal.addEventListener("abort", () => run.cancel());
    run.job.on("*", (event) => {
      // A segment's video is a view of a file in this frame, and plays here.
      if (event.type !== "preview")
        this.link.send({ type: "progress", event: event.type === "segment" ? { ...event, video: undefined } : event });
    });
    const { video, settings } = await run.job.result;
    // The clip is a view of a file that goes with this frame, and the page may keep it for longer.
    this.link.send({
      type: "result",
      id,
      settings,
      video: new Blob([await video.arrayBuffer()], { type: video.type }),
    });
  }

  private async planWithInstalls(reel: Tabreel, request: GenerateRequest, signal: AbortSignal): Promise<DevicePlan> {
    const { model, fps } = parseRequest(request);
    if (PUBLISHED_MODELS.get(model)?.size) await this.installIfMissing(reel, model, request, signal);
    return reel.plan(request, { signal }).catch(async (error: unknown) => {
      const lacksRife = fps !== undefined && toTabreelError(error).code === "model-not-found" && this.has(model);
      if (!lacksRife || !(await this.installIfMissing(reel, "rife", request, signal))) throw error;
      return reel.plan(request, { signal });
    });
  }

  private has(model: string): boolean {
    return this.models.some(({ id }) => id === model);
  }

  /** Says whether it installed anything. Only a press inside the frame lets it contact the hub. */
  private async installIfMissing(
    reel: Tabreel,
    id: string,
    { backend, precision, kernels, memory }: GenerateRequest,
    signal: AbortSignal,
  ): Promise<boolean> {
    const look = async (estimate: string[]): Promise<CatalogueEntry | undefined> =>
      (await reel.catalogue({ estimate, backend, precision, kernels, memory, signal })).find((it) => it.id === id);
    const listed = await look([]);
    if (listed?.source !== "hub" || listed.ready) return false;
    if (listed.unavailable)
      throw new TabreelError("model-not-found", `this needs ${listed.title}. ${listed.unavailable}`);
    const entry = (await look([id])) ?? listed;
    const agreed = await new Promise<boolean>((answer) => {
      this.installConsent = { entry, answer };
      signal.addEventListener("abort", () => answer(false));
    });
    this.installConsent = undefined;
    if (!agreed) throw new TabreelError("cancelled", "the install was not agreed to.");
    const { job } = (this.install = new WidgetInstall(reel, entry, signal));
    job.on("download", (event) => this.link.send({ type: "progress", event }));
    await job.result.finally(() => (this.install = undefined));
    this.models = await reel.models({ signal });
    return true;
  }

  /** Only a press inside the frame answers, so the page around it cannot agree for the visitor. */
  private async obtainConsent(plan: DevicePlan, leaving: string | undefined, signal: AbortSignal): Promise<void> {
    const agreed = await new Promise<boolean>((answer) => {
      this.consent = { plan, leaving, answer };
      signal.addEventListener("abort", () => answer(false));
    });
    this.consent = undefined;
    if (!agreed)
      throw new TabreelError("cancelled", `the ${leaving ? "use of a server" : "download"} was not agreed to.`);
  }
}
