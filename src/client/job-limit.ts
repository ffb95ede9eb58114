import type { JobControl } from "../pipeline/run/context";
import { MAX_JOBS_AT_ONCE, runsRemotely, type Remote } from "../request/remote";

/** For a server that does not tell. It is what a visitor's token allows by default. */
const DEFAULT_JOBS_AT_ONCE = 2;

/** How many of a client's jobs may run at once. That is one, until a server that denoises has answered a job. */
export class JobLimit {
  value = 1;
  private remote: Remote | undefined;
  private running = 0;
  private change: Promise<void> | undefined;
  private wake = (): void => undefined;

  /** Resolves at the next change of the value, or of the jobs that count against it. */
  get changed(): Promise<void> {
    return (this.change ??= new Promise((resolve) => (this.wake = resolve)));
  }

  use(remote: Remote | undefined): void {
    this.remote = remote;
    this.value = 1;
  }

  /** `allowed` is what that server answered a submission with. */
  learn({ url, token }: Remote, allowed: number | undefined): void {
    const { remote } = this;
    if (remote?.url !== url || remote.token !== token || !runsRemotely(remote, "denoise")) return;
    const { jobsAtOnce: chosen } = remote;
    this.value = Math.min(allowed ?? chosen ?? DEFAULT_JOBS_AT_ONCE, chosen ?? MAX_JOBS_AT_ONCE);
    this.announce();
  }

  /** A job has at most one stage on the server at a time, so this keeps within the token's limit. */
  async hold<T>({ signal, emit }: JobControl, work: () => Promise<T>): Promise<T> {
    if (this.running >= this.value)
      emit({ type: "notice", code: "waiting", message: "Waiting until the server can take another job." });
    while (this.running >= this.value && !signal.aborted) await this.changed;
    signal.throwIfAborted();
    this.running++;
    return work().finally(() => {
      this.running--;
      this.announce();
    });
  }

  private announce(): void {
    this.change = undefined;
    this.wake();
  }
}
