import { takingTurns } from "../../core/async";
import { logError, logged } from "../../core/debug-log";
import { ownBytes } from "../../storage/own-bytes";
import { changeQueue, idsOf, loadQueue, without, type QueueChange, type QueuedJob } from "./gallery-store";

/** The list of jobs, which all tabs share. `QueueRunner` runs them. */
export class JobQueue {
  jobs = $state.raw<QueuedJob[]>([]);
  /** False while the browser refuses to store some change, which then holds in this tab alone. */
  isStored = $state(true);

  private stored: QueuedJob[] = [];
  /** They are tried again with each later change. */
  private unstored: QueueChange[] = [];
  private readonly tabs = new BroadcastChannel("tabreel-queue");
  private readonly inTurn = takingTurns();

  constructor(private readonly onChanged: () => void) {
    this.tabs.addEventListener("message", () => void this.refresh());
  }

  find(id: string): QueuedJob | undefined {
    return this.jobs.find((job) => job.id === id);
  }

  refresh(): Promise<void> {
    return this.inTurn(() => this.read());
  }

  /** Has the other tabs look again. */
  tellTabs(): void {
    this.tabs.postMessage("changed");
  }

  /** A job takes the place of one with its id. It fails only if a job's file cannot be read. */
  async add(jobs: QueuedJob[], place: "first" | "last" = "last"): Promise<void> {
    const added = await ownBytes(jobs);
    await this.change((queue) => {
      const others = without(queue, added);
      return place === "first" ? [...added, ...others] : [...others, ...added];
    });
  }

  /** One that is running, in any tab, ends. */
  remove(jobs: readonly { id: string }[]): Promise<void> {
    return this.change((queue) => without(queue, jobs));
  }

  update(jobs: readonly { id: string }[], change: (job: QueuedJob) => QueuedJob): Promise<void> {
    const ids = idsOf(jobs);
    return this.change((queue) => queue.map((job) => (ids.has(job.id) ? change(job) : job)));
  }

  /** Swaps two jobs' places. */
  swap(a: string, b: string): Promise<void> {
    return this.change((queue) => {
      const [from, to] = [a, b].map((id) => queue.findIndex((job) => job.id === id));
      return from < 0 || to < 0 ? queue : queue.with(from, queue[to]).with(to, queue[from]);
    });
  }

  /** One that is running ends, and later goes on from its last step. */
  stop(jobs: readonly { id: string }[]): Promise<void> {
    return this.update(jobs, (job) => (job.error ? job : { ...job, stopped: true, paused: false }));
  }

  /** Those that failed or were stopped take their turns again. */
  resume(jobs: readonly { id: string }[]): Promise<void> {
    return this.update(jobs, ({ error, stopped, ...job }) => job);
  }

  private change(change: QueueChange): Promise<void> {
    return this.inTurn(async () => {
      this.unstored.push(change);
      try {
        await changeQueue((jobs) => this.withUnstored(jobs));
        this.unstored = [];
      } catch (error) {
        logError("The queue was not stored", error);
      }
      this.isStored = this.unstored.length === 0;
      await this.read();
      // Only now, so that an idle tab takes its own new job before another does.
      this.tellTabs();
    });
  }

  private withUnstored(jobs: QueuedJob[]): QueuedJob[] {
    return this.unstored.reduce((changed, change) => change(changed), jobs);
  }

  private async read(): Promise<void> {
    this.stored = (await loadQueue().catch(logged("The queue was not read"))) ?? this.stored;
    this.jobs = this.withUnstored(this.stored);
    this.onChanged();
  }
}
