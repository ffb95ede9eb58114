/** Puts a running job's progress and checkpoints where its caller and other workers find them. */
import { sleep } from "../../src/net/download";
import { encodeBundle } from "../../src/remote/bundle";
import type { Board, JobRecord } from "../remote/board";
import type { TensorStore } from "../remote/tensor-store";
import type { Checkpoint, News } from "./messages";

/** Each write wakes Redis, the server and the caller, which costs more than redoing so little work would. */
const MS_BETWEEN_WRITES = 500;

interface Unwritten extends Pick<JobRecord, "progress"> {
  checkpoint?: Checkpoint;
}

/** Never holds up the stage. News that comes too soon after a write waits, and only newer news takes its place. */
export class Recorder {
  private readonly closing = new AbortController();
  private unwritten: Unwritten | undefined;
  private writing: Promise<void> | undefined;
  /** The hash of the checkpoint that the job's record names. */
  private kept: string | undefined;

  constructor(
    private readonly board: Board,
    private readonly store: TensorStore,
    private readonly id: string,
    private readonly record: JobRecord,
  ) {
    this.kept = record.checkpoint;
  }

  note(news: News): void {
    this.unwritten = { ...this.unwritten, ...news };
    this.writing ??= this.writeAll();
  }

  /** Writes what is waiting at once. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.writing;
  }

  private async writeAll(): Promise<void> {
    while (this.unwritten) {
      const news = this.unwritten;
      this.unwritten = undefined;
      await this.write(news).catch(() => undefined);
      await sleep(MS_BETWEEN_WRITES, this.closing.signal);
    }
    this.writing = undefined;
  }

  /** A checkpoint that is not kept costs only time. */
  private async write({ checkpoint, progress }: Unwritten): Promise<void> {
    const { board, store, id, record, kept } = this;
    // The id keeps two equal jobs from deleting each other's.
    const hash = checkpoint && (await store.put(encodeBundle({ id, ...checkpoint })).catch(() => undefined));
    if (!hash) {
      if (progress) await board.change(id, { progress });
      return;
    }
    const fields = { checkpoint: hash, step: checkpoint.state.step, progressedAt: record.attempts };
    const isCurrent = await board.change(id, { ...fields, ...(progress && { progress }) });
    const spent = isCurrent ? kept : hash;
    if (isCurrent) this.kept = hash;
    if (spent && spent !== this.kept) await store.discard(spent);
  }
}
