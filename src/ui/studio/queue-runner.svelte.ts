import { SvelteMap, SvelteSet } from "svelte/reactivity";
import { inOrder } from "../../client/in-order";
import { Tabreel } from "../../client/tabreel";
import { logError } from "../../core/debug-log";
import { required } from "../../core/errors";
import { formatBytes, TabreelError, type ErrorCode, type GenerateRequest } from "../../index";
import { JOBS_AHEAD } from "../../request/batch/run";
import { lockedNames, takeIfUnlocked, whenUnlocked } from "../../storage/locks";
import { explainError } from "../shared/explain-error";
import { Run } from "../shared/run.svelte";
import type { ClipSaver } from "./clip-saver.svelte";
import { BATCH_PREFIX, inputsToKeep, type QueuedJob } from "./gallery-store";
import type { Installs } from "./installs.svelte";
import type { JobQueue } from "./job-queue.svelte";
import { openMicrophone } from "./microphone";

/** Followed by a job's id. The tab that has taken the job holds it. */
const LOCK_PREFIX = "tabreel-queued/";
/** Every later job would meet these too. */
const SHARED_FAILURES: (ErrorCode | undefined)[] = ["unauthorized", "storage-full"];
const MAX_FAILURES_IN_A_ROW = 3;

interface Parts {
  reel: Tabreel;
  queue: JobQueue;
  installs: Installs;
  saver: ClipSaver;
  onEnded(job: QueuedJob): void;
}

/** A job that this tab has, from before it starts until its clip is in the gallery. */
interface Taken {
  /** It fires when the job is removed or stopped, in any tab. */
  withdrawn: AbortController;
  unlock?: (() => Promise<unknown>) | undefined;
}

/** Runs the queue's jobs in this tab: one at a time, or as many as a server takes. Each job is taken by one tab. */
export class QueueRunner {
  /** By their jobs' ids, in the order in which they started. */
  readonly runs = new SvelteMap<string, Run>();
  /** The first of those. */
  readonly runningId: string | undefined = $derived([...this.runs.keys()].at(0));
  /** What is being done ahead for a batch. */
  activity = $state("");
  /** The ids of the jobs that other tabs have taken. */
  readonly elsewhere = new SvelteSet<string>();

  private lastRun = $state.raw<Run>();
  private readonly taken = new Map<string, Taken>();
  /** The jobs of batches whose prompts have been read ahead. */
  private prepared: string[] = [];
  private working: Promise<void> | undefined;
  private wake = (): void => undefined;
  private isHalted = false;
  private isSpeaking = false;
  private failuresInARow = 0;

  constructor(private readonly parts: Parts) {}

  /** The first that is running, or else the last that ran. */
  get run(): Run | undefined {
    return this.runs.get(this.runningId ?? "") ?? this.lastRun;
  }

  /** To be called when the queue has changed, or an install has ended. */
  follow(): void {
    for (const [id, { withdrawn }] of this.taken) if (!this.canRun(this.parts.queue.find(id))) withdrawn.abort();
    void this.findTaken();
    this.isHalted = false;
    this.working ??= this.work();
    this.wake();
  }

  /** Live sound cannot wait in a queue, or be stored in one. */
  async speak(request: GenerateRequest): Promise<void> {
    if (this.isSpeaking || this.taken.size > 0)
      throw new TabreelError("invalid-request", "the microphone can start once the queue is done.");
    this.isSpeaking = true;
    const id = crypto.randomUUID();
    try {
      const job = { id, request: { ...request, audio: await openMicrophone() } };
      await this.saveClip(job, this.start(job));
    } finally {
      this.isSpeaking = false;
      await this.release(id);
    }
  }

  private canRun(job: QueuedJob | undefined): job is QueuedJob {
    return job !== undefined && !job.error && !job.stopped;
  }

  private isWaiting(job: QueuedJob): boolean {
    return this.canRun(job) && !this.elsewhere.has(job.id) && !job.needs?.some((id) => this.parts.installs.of(id));
  }

  private async findTaken(): Promise<void> {
    const ids = (await lockedNames()).flatMap((name) => (name.startsWith(LOCK_PREFIX) ? name.split("/")[1] : []));
    for (const id of ids) if (!this.taken.has(id)) void this.awaitOtherTab(id);
  }

  /** If that tab is closed, this one goes on with the job. */
  private async awaitOtherTab(id: string): Promise<void> {
    if (this.elsewhere.has(id)) return;
    this.elsewhere.add(id);
    await whenUnlocked(LOCK_PREFIX + id);
    this.elsewhere.delete(id);
    this.wake();
  }

  /** It lasts as long as the page. */
  private async work(): Promise<void> {
    const limit = Tabreel.limitOf(this.parts.reel);
    for await (const [outcome, id] of inOrder(this.takeJobs(), { limit }, (id) => this.runJob(id))) {
      if (outcome.status === "rejected") this.halt(outcome.reason);
      else if (outcome.value) await this.deliver(...outcome.value);
      else continue;
      await this.release(id);
    }
  }

  /** Yields the id of each job once this tab has it. */
  private async *takeJobs(): AsyncGenerator<string, never> {
    for (;;) {
      const job = this.parts.queue.jobs.find((job) => this.isWaiting(job) && !this.taken.has(job.id));
      if (!job || this.isHalted || this.isSpeaking) await new Promise<void>((resolve) => (this.wake = resolve));
      else if (await this.take(job.id)) yield job.id;
    }
  }

  private async take(id: string): Promise<boolean> {
    const { queue, installs } = this.parts;
    const taken: Taken = { withdrawn: new AbortController() };
    this.taken.set(id, taken);
    try {
      taken.unlock = await takeIfUnlocked(LOCK_PREFIX + id);
      if (taken.unlock) {
        // Another tab may have finished it since the queue was read.
        await Promise.all([queue.refresh(), installs.refresh()]);
        queue.tellTabs();
        if (id.startsWith(BATCH_PREFIX) && !this.prepared.includes(id))
          await this.prepareFrom(id, taken.withdrawn.signal);
        return true;
      }
      void this.awaitOtherTab(id);
    } catch (error) {
      this.halt(error);
    }
    await this.release(id);
    return false;
  }

  private async release(id: string): Promise<void> {
    await this.taken.get(id)?.unlock?.();
    this.taken.delete(id);
    if (id === this.runningId) this.lastRun = this.run;
    this.runs.delete(id);
    this.wake();
  }

  /** The same job would be taken again at once. */
  private halt(error: unknown): void {
    logError("The queue did not go on", error);
    this.isHalted = true;
  }

  /** Only a job that has made its clip waits for those before it. */
  private async runJob(id: string): Promise<[QueuedJob, Run] | undefined> {
    const { queue } = this.parts;
    const job = queue.find(id);
    const withdrawn = required(this.taken.get(id), "a job that is taken").withdrawn.signal;
    if (job && this.isWaiting(job) && !withdrawn.aborted) {
      const run = this.start(job);
      withdrawn.addEventListener("abort", () => run.cancel());
      await run.ended.then(this.storePauses(job, run));
      if (run.status === "done") return [job, run];
      if (run.status === "failed") await this.recordFailure(job, run);
      else if (!this.taken.get(id)?.withdrawn.signal.aborted) await queue.remove([job]);
      this.parts.onEnded(job);
    }
    await this.release(id);
    return undefined;
  }

  private async deliver(job: QueuedJob, run: Run): Promise<void> {
    await this.saveClip(job, run);
    this.failuresInARow = 0;
    await this.parts.queue.remove([job]);
    this.parts.onEnded(job);
  }

  private start({ id, request }: QueuedJob): Run {
    const run = new Run(this.parts.reel, request);
    this.runs.set(id, run);
    return run;
  }

  /** A job that was paused before a reload starts paused. Gives a function that stops the storing. */
  private storePauses(job: QueuedJob, run: Run): () => void {
    let stored = job.paused ?? false;
    if (stored) run.togglePause();
    return $effect.root(() => {
      $effect(() => {
        const { paused } = run;
        if (paused !== stored) void this.parts.queue.update([job], (queued) => ({ ...queued, paused }));
        stored = paused;
      });
    });
  }

  /** Resolves once the run has ended, and its clip, if it made one, is in the gallery or was given up. */
  private async saveClip({ id, request, name }: QueuedJob, run: Run): Promise<void> {
    await run.ended;
    if (!run.clip) return;
    // A live clip's sound is in the clip itself.
    const kept = inputsToKeep(run.isLive ? { ...request, audio: run.clip.video } : request);
    await this.parts.saver.save({ ...run.clip, id, madeAt: Date.now(), ...kept, ...(name && { name }) });
  }

  private async recordFailure(job: QueuedJob, { failure }: Run): Promise<void> {
    const { queue } = this.parts;
    const error = explainError(failure).text;
    if (++this.failuresInARow >= MAX_FAILURES_IN_A_ROW || SHARED_FAILURES.includes(failure?.code)) {
      this.failuresInARow = 0;
      await queue.stop(queue.jobs.filter((other) => !this.runs.has(other.id) && this.isWaiting(other)));
    }
    await queue.update([job], (queued) => ({ ...queued, error, paused: false }));
  }

  private async prepareFrom(first: string, signal: AbortSignal): Promise<void> {
    const { reel, queue } = this.parts;
    const start = queue.jobs.findIndex(({ id }) => id === first);
    if (start < 0 || queue.jobs[start].paused) return;
    const later = queue.jobs.slice(start).filter(({ id }) => id.startsWith(BATCH_PREFIX) && !this.runs.has(id));
    const jobs = later.filter((job) => this.isWaiting(job)).slice(0, JOBS_AHEAD);
    const preparing = reel.prepareBatch(
      jobs.map(({ request }) => request),
      { signal },
    );
    this.activity = `Reading the prompts of ${jobs.length} jobs…`;
    for await (const event of preparing) {
      if (event.type === "download")
        this.activity = `Downloading ${formatBytes(event.loaded)} of ${formatBytes(event.total)}…`;
      if (event.type === "progress")
        this.activity = `Reading the prompts of ${jobs.length} jobs: ${Math.floor((100 * event.done) / event.total)}%`;
    }
    this.activity = "";
    if (signal.aborted) return;
    const requests = (await preparing.result) as GenerateRequest[];
    const ids = jobs.map(({ id }) => id);
    this.prepared = ids;
    await queue.update(jobs, (job) => ({ ...job, request: requests[ids.indexOf(job.id)] }));
  }
}
