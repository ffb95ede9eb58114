import { logError } from "../../core/debug-log";
import { range } from "../../core/tensor";
import type { GenerateRequest, MediaSource, StoredLora, Tabreel } from "../../index";
import { toTabreelError } from "../../index";
import { parseRequest, randomSeed } from "../../request/schema";
import { askToPersist } from "../shared/persist";
import { Batches } from "./batches.svelte";
import { ClipSaver } from "./clip-saver.svelte";
import { Connections } from "./connections.svelte";
import { Estimates } from "./estimates.svelte";
import type { QueuedJob, SavedClip } from "./gallery-store";
import type { Install } from "./install-store";
import { Installs } from "./installs.svelte";
import { JobQueue } from "./job-queue.svelte";
import { Library } from "./library.svelte";
import { countOf, type Message } from "./message";
import { ModelList } from "./model-list.svelte";
import { QueueRunner } from "./queue-runner.svelte";

const ANNOUNCEMENT_MS = 8000;
const NO_MODELS: Message = {
  text: "No model is stored here, and the site cannot be reached. The gallery still works.",
  failed: false,
};

/** The studio's parts, and what the screens ask of them. */
export class Studio {
  readonly modelList: ModelList;
  readonly connections: Connections;
  readonly installs: Installs;
  readonly estimates: Estimates;
  readonly library = new Library();
  readonly queue = new JobQueue(() => this.isOpen && this.runner.follow());
  readonly saver = new ClipSaver(this.library, (message) => (this.message = message));
  readonly runner: QueueRunner;
  readonly batches: Batches;
  /** The outcome of the user's last action, or of a failure to store something. */
  message = $state.raw<Message>();

  private isOpen = false;
  private hadModels = true;

  private constructor(readonly reel: Tabreel) {
    const { queue, library, saver } = this;
    this.connections = new Connections(reel);
    this.estimates = new Estimates(reel);
    this.modelList = new ModelList(reel, (error) => this.explainNoModels(error));
    this.installs = new Installs(reel, {
      refreshModels: () => this.modelList.refresh(),
      onEnded: () => this.runner.follow(),
      onInstalled: (title) => this.announce(`${title} is installed.`),
    });
    this.batches = new Batches({ reel, queue, library, addLora: (file) => this.addLora(file) });
    this.runner = new QueueRunner({
      reel,
      queue,
      saver,
      installs: this.installs,
      // A job may have downloaded its model.
      onEnded: ({ request }) => {
        const { modelList } = this;
        if (modelList.catalogue.some(({ id, ready }) => id === request.model && !ready)) void modelList.refresh();
      },
    });
  }

  static async open(reel: Tabreel): Promise<Studio> {
    const studio = new Studio(reel);
    const { modelList, library, queue, installs, runner } = studio;
    await Promise.all([modelList.open(), library.open(), queue.refresh(), installs.refresh()]);
    studio.isOpen = true;
    runner.follow();
    return studio;
  }

  /** Shows what an action returns, or why it failed. */
  async attempt(action: () => Promise<string | undefined> | Promise<void>): Promise<void> {
    this.message = undefined;
    try {
      const text = await action();
      if (text) this.message = { text, failed: false };
    } catch (error) {
      this.showError(error);
    }
  }

  showError(thrown: unknown): void {
    logError("An action failed", thrown);
    this.message = { error: toTabreelError(thrown), failed: true };
  }

  /** Says what was done, with a button that undoes it. */
  offerUndo(text: string, undo: () => Promise<void>): void {
    this.message = { text, failed: false, action: { label: "Undo", run: () => this.attempt(undo) } };
  }

  /**
   * The first variation has the request's seed, if it has one. The others have random ones.
   * They wait for the installs that `needs` names. Gives the jobs' ids, which become those of their clips.
   */
  async enqueue(request: GenerateRequest, variations = 1, needs: string[] = []): Promise<string[]> {
    parseRequest(request);
    const jobs = range(variations).map((index) => ({
      id: crypto.randomUUID(),
      request: { ...request, seed: (index === 0 ? request.seed : undefined) ?? randomSeed() },
      ...(needs.length > 0 && { needs }),
    }));
    askToPersist();
    await this.queue.add(jobs);
    return jobs.map(({ id }) => id);
  }

  enqueueBatch(files: readonly File[], defaults: Partial<GenerateRequest>): Promise<string> {
    askToPersist();
    return this.batches.add(files, defaults);
  }

  async addLora(file: MediaSource): Promise<StoredLora> {
    const lora = await this.reel.addLora(file);
    await this.modelList.refreshLoras();
    return lora;
  }

  /** The jobs that waited for it go with it. */
  async cancelInstall(id: string): Promise<void> {
    await this.queue.remove(this.queue.jobs.filter(({ needs }) => needs?.includes(id)));
    await this.installs.discard(id);
  }

  /** The first unfinished install that a job waits for. */
  awaitedBy({ needs = [] }: QueuedJob): Install | undefined {
    return this.installs.all.find(({ id }) => needs.includes(id));
  }

  /** Whether a job with this model and prompt waits for an install. */
  isWaiting({ model, prompt }: GenerateRequest): boolean {
    return this.queue.jobs.some(
      (job) => this.awaitedBy(job) && job.request.model === model && job.request.prompt === prompt,
    );
  }

  async deleteClips(clips: readonly SavedClip[]): Promise<void> {
    await this.library.delete(clips);
    this.offerUndo(`Deleted ${countOf(clips.length, "clip")}.`, () => this.library.restore(clips));
  }

  /** A message names whatever could not be read, and so was left out. */
  async exportAll(): Promise<Blob> {
    return (await import("./backup")).exportLibrary(this);
  }

  /** What is here already is left as it is. */
  async importAll(zip: Blob): Promise<string> {
    return (await import("./backup")).importLibrary(this, zip);
  }

  /** For news that the user did not just ask for, and so should not have to dismiss. */
  private announce(text: string): void {
    const message = (this.message = { text, failed: false });
    setTimeout(() => this.message === message && (this.message = undefined), ANNOUNCEMENT_MS);
  }

  private explainNoModels(error: unknown): void {
    const hasModels = this.modelList.models.length > 0;
    if (!hasModels && this.hadModels) {
      if (error && toTabreelError(error).code !== "download-failed") this.showError(error);
      else this.message = NO_MODELS;
    }
    if (hasModels && this.message === NO_MODELS) this.message = undefined;
    this.hadModels = hasModels;
  }
}
