/** One worker's attempt at one job. */
import { logError, logged } from "../../src/core/debug-log";
import { TabreelError, toTabreelError } from "../../src/core/errors";
import { decodeBundle, encodeBundle } from "../../src/net/jobs/bundle";
import { queueName, type Checkpoint, type JobOutcome, type JobRecord, type JobStore } from "../jobs/job-store";
import type { TensorStore } from "../jobs/tensor-store";
import type { Executor } from "./executor";
import { Leader } from "./guidance/leader";
import { invitationQueue, VERSION } from "./guidance/protocol";
import type { Hardware, StageJob } from "./messages";
import { ProgressWriter } from "./progress-writer";

/** A job that takes down each worker it meets must not go round them all. A finished step starts the count again. */
const MAX_LOSSES_IN_A_ROW = 5;

export interface AttemptContext {
  jobStore: JobStore;
  store: TensorStore;
  hardware: Hardware;
  executor: Executor;
  pack: string;
}

export async function readJob({ store, hardware, pack }: AttemptContext, record: JobRecord): Promise<StageJob> {
  const input = await store.get(record.input);
  const problem = "the job's input has expired, or this worker has another --store than the server.";
  if (!input) throw new TabreelError("failed", problem);
  return { ...(decodeBundle(input) as Pick<StageJob, "weights" | "task">), hardware, pack, resume: undefined };
}

async function run(context: AttemptContext, id: string, earlier: JobRecord, signal: AbortSignal): Promise<void> {
  const { jobStore, store, hardware, executor } = context;
  if (earlier.attempts - earlier.progressedAt >= MAX_LOSSES_IN_A_ROW)
    throw new TabreelError("failed", `${MAX_LOSSES_IN_A_ROW} workers in a row were lost in this job.`);
  const record = { ...earlier, attempts: earlier.attempts + 1 };
  await jobStore.change(id, { attempts: record.attempts, resumedAfter: record.step });
  const job = await readJob(context, record);
  const saved = record.checkpoint && (await store.get(record.checkpoint));
  job.resume = saved ? (decodeBundle(saved) as Checkpoint).state : undefined;
  if (record.step > 0 && !job.resume) await jobStore.change(id, { resumedAfter: 0 });
  const progressWriter = new ProgressWriter(jobStore, store, id, record);
  let splitSteps = record.splitSteps ?? 0;
  const invitation = { version: VERSION, job: id, attempt: record.attempts } as const;
  const leader = new Leader(jobStore, store, invitation, () => progressWriter.note({ splitSteps: ++splitSteps }));
  let outcome: JobOutcome | undefined;
  try {
    if (job.task.stage === "denoise" && job.task.input.texts.length > 1) {
      const queue = queueName(record.stage, record.model);
      leader.invite(await invitationQueue(queue, hardware), queue);
      job.role = "leader";
    }
    const value = await executor.call({ job }, signal, (message, reply) =>
      "progress" in message || "checkpoint" in message ? progressWriter.note(message) : leader.receive(message, reply),
    );
    outcome = { result: await store.put(encodeBundle(value)) };
  } finally {
    leader.close();
    await progressWriter.close(outcome);
  }
}

/** Says how the job stands afterwards. One that is `unfinished` is for any worker to take again. */
export async function attempt(context: AttemptContext, id: string, shutdown: AbortSignal): Promise<string> {
  const { jobStore } = context;
  const record = await jobStore.read(id);
  if (!record || record.outcome) return "over already";
  const over = new AbortController();
  const ended = new AbortController();
  void jobStore
    .watch([id], over.signal, async () => {
      const now = await jobStore.read(id);
      if (!now || now.outcome) ended.abort();
      return ended.signal.aborted || undefined;
    })
    .catch(logged("A running job was not watched for its cancellation"));
  try {
    await run(context, id, record, AbortSignal.any([shutdown, ended.signal]));
    return "done";
  } catch (thrown) {
    if (ended.signal.aborted) return "cancelled";
    logError(`An attempt at ${id} failed`, thrown);
    const { code, detail, message } = toTabreelError(thrown);
    if (shutdown.aborted || code === "device-lost" || code === "unavailable") return "unfinished";
    await jobStore.finish(id, record, { failure: { code, detail, stage: record.stage } });
    return message;
  } finally {
    over.abort();
  }
}
