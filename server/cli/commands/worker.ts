/** Takes one job at a time, from each of its queues in turn. While none waits, it helps with another worker's. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker, type Job } from "bullmq";
import * as v from "valibot";
import { logError, logged } from "../../../src/core/debug-log";
import { messageOf, required, TabreelError, toTabreelError } from "../../../src/core/errors";
import { integerBetween, validate } from "../../../src/core/validate";
import { refuse } from "../../../src/request/refuse";
import { RemoteStages, splitStages, type RemoteStage } from "../../../src/request/remote";
import { schemasOf } from "../../../src/request/schema";
import { HEARTBEAT_MS, JobStore, PREFIX, queueName } from "../../jobs/job-store";
import { hasStage } from "../../jobs/stage-inputs";
import { TensorStore } from "../../jobs/tensor-store";
import { findPack, installedPacks, readManifest, summarize } from "../../packs/installed";
import type { Reporter } from "../../reporter";
import { attempt } from "../../worker/attempt";
import { BlobChecker } from "../../worker/blob-checker";
import { Executor } from "../../worker/executor";
import { onChosenGpus } from "../../worker/gpus";
import { assist } from "../../worker/guidance/partner";
import { invitationQueue } from "../../worker/guidance/protocol";
import { chooseHardware } from "../../worker/hardware";

const LOCK_MS = 5 * HEARTBEAT_MS;
const QUEUE_SETTINGS = {
  prefix: PREFIX,
  // A dead worker's job is taken over once its lock has run out and two checks have found it so.
  lockDuration: LOCK_MS,
  stalledInterval: HEARTBEAT_MS,
  // Losses are counted in a job's own record, where a finished step resets the count.
  maxStalledCount: Number.MAX_SAFE_INTEGER,
};
const SHUTDOWN_MS = 3000;

const Options = v.object({
  redis: v.string(),
  store: v.string(),
  models: v.string(),
  model: v.optional(v.array(v.string())),
  stages: v.pipe(v.string(), v.transform(splitStages), RemoteStages),
  backend: v.picklist(["auto", "webgpu", "native"], "must be auto, webgpu or native"),
  ...schemasOf(["precision", "kernels"]),
  gpu: v.optional(v.string()),
  allGpus: v.optional(v.boolean()),
  threads: integerBetween(0, 1024),
  memory: v.pipe(v.number("must be a number of gigabytes"), v.gtValue(0)),
});
type Options = v.InferOutput<typeof Options>;

interface QueueAssignment {
  stage: RemoteStage;
  pack: string;
  name: string;
}

async function assignmentsOf({ models, model, stages }: Options): Promise<QueueAssignment[]> {
  const packs = installedPacks(models);
  const ids = model ?? (await summarize(packs)).filter(({ kind }) => !kind).map(({ id }) => id);
  const assignments: QueueAssignment[] = [];
  for (const id of new Set(ids)) {
    const pack = findPack(packs, id);
    const manifest = await readManifest(pack);
    for (const stage of new Set(stages))
      if (hasStage(manifest, stage)) assignments.push({ stage, pack, name: queueName(stage, id) });
  }
  if (assignments.length > 0) return assignments;
  refuse(`none of these models has any of these stages: ${ids.join(", ")}.`);
}

function noIntactStage(): never {
  const problem = "none of this worker's stages has all its weights. Pull or convert them again.";
  throw new TabreelError("invalid-pack", problem);
}

export async function worker(flags: unknown, reporter: Reporter): Promise<void> {
  const options = validate(Options, flags, "invalid-request");
  const { backend, gpu, allGpus } = options;
  if (backend === "native" && (allGpus || gpu !== undefined))
    refuse(`${allGpus ? "--all-gpus" : "--gpu"} cannot go with --backend native.`);
  const assignments = await assignmentsOf(options);
  const checker = new BlobChecker(reporter);
  await onChosenGpus(options, reporter, (gpu, reporter) =>
    takeJobs({ ...options, gpu }, assignments, checker, reporter),
  );
}

async function takeJobs(
  options: Options,
  assignments: QueueAssignment[],
  checker: BlobChecker,
  reporter: Reporter,
): Promise<void> {
  const { backend, precision, kernels, gpu, threads } = options;
  const choice = { backend, precision, kernels, gpu, threads, memory: 1e9 * options.memory };
  const store = await TensorStore.open(options.store);
  const jobStore = await JobStore.open(options.redis, true);
  const executors = new Map(assignments.map(({ stage }) => [stage, new Executor()]));
  const id = randomUUID();
  let names = assignments.map(({ name }) => name);
  const open = (assignment: QueueAssignment, name = assignment.name): QueueAssignment & { queue: Worker } => {
    const queue = new Worker(name, null, { connection: jobStore.redis, ...QUEUE_SETTINGS });
    return { ...assignment, queue: queue.on("error", logged(`The queue ${name} had an error`)) };
  };
  const queues = assignments.map((assignment) => open(assignment));
  const invitations: typeof queues = [];
  let currentJob: Job | undefined;
  let heartbeatTimer: NodeJS.Timeout | undefined;

  async function take(from: typeof queues): Promise<(QueueAssignment & { job: Job }) | undefined> {
    for (const [index, { queue, ...assignment }] of from.entries()) {
      if (!names.includes(assignment.name)) continue;
      const job = (await queue.getNextJob(id, { block: false })) as Job | undefined;
      if (!job) continue;
      from.push(...from.splice(0, index + 1));
      return { ...assignment, job };
    }
    return undefined;
  }

  /** Stops taking from a queue whose blobs are damaged, and says whether it goes on. */
  async function keepIfIntact({ pack, stage, name }: QueueAssignment): Promise<boolean> {
    try {
      await checker.check(pack, stage);
      return true;
    } catch (error) {
      reporter.signal.throwIfAborted();
      reporter.say(`Note: ${name} is left to other workers, because ${toTabreelError(error).detail}`);
      names = names.filter((other) => other !== name);
      return false;
    }
  }

  async function work(): Promise<void> {
    // A model that was asked for by name is not left out: its damage stops the start.
    for (const assignment of assignments)
      await (options.model ? checker.check(assignment.pack, assignment.stage) : keepIfIntact(assignment));
    if (names.length === 0) noIntactStage();
    const hardware = await chooseHardware(choice, reporter);
    for (const assignment of assignments.filter(({ stage }) => stage === "denoise"))
      invitations.push(open(assignment, await invitationQueue(assignment.name, hardware)));
    await jobStore.heartbeat(id, names);
    heartbeatTimer = setInterval(() => {
      if (jobStore.redis.status === "ready")
        Promise.all([jobStore.heartbeat(id, names), currentJob?.extendLock(id, LOCK_MS)]).catch(
          logged("A heartbeat failed"),
        );
    }, HEARTBEAT_MS);
    for (const { queue } of [...queues, ...invitations]) await queue.startStalledCheckTimer();
    console.log(`The worker is ready for ${names.join(", ")}`);
    while (!reporter.signal.aborted && names.length > 0) {
      try {
        const next = await jobStore.watch(
          names,
          reporter.signal,
          async () => (await take(queues)) ?? take(invitations),
        );
        if (!next) continue;
        const { job, stage, pack, name } = next;
        const executor = required(executors.get(stage), "an executor");
        const started = performance.now();
        currentJob = job;
        if (!(await keepIfIntact(next))) {
          await jobStore.heartbeat(id, [name], false);
          await job.moveToWait(id);
          continue;
        }
        const context = { jobStore, store, hardware, executor, pack };
        const state = await (job.queueName === name
          ? attempt(context, job.id ?? "", reporter.signal)
          : assist(context, job.data, names, reporter.signal));
        reporter.say(`${name} ${job.id}: ${state}, after ${((performance.now() - started) / 1000).toFixed(2)} s`);
        await (state === "unfinished" ? job.moveToWait(id) : job.moveToCompleted(null, id, false));
      } catch (error) {
        // A job whose lock is lost goes to another worker, or is found to be over.
        reporter.say(`Note: ${messageOf(error)}`);
        logError("A job was not taken or not handed back", error);
        await sleep(HEARTBEAT_MS);
      } finally {
        currentJob = undefined;
      }
    }
    clearInterval(heartbeatTimer);
    await jobStore.heartbeat(id, names, false);
    if (names.length === 0) noIntactStage();
  }

  try {
    // With Redis away, handing a job back would wait for ever.
    const deadline = new Promise((resolve) =>
      reporter.signal.addEventListener("abort", () => setTimeout(resolve, SHUTDOWN_MS).unref()),
    );
    await Promise.race([work(), deadline]);
    reporter.signal.throwIfAborted();
  } finally {
    clearInterval(heartbeatTimer);
    for (const executor of executors.values()) executor.end();
    const closed = Promise.all(
      [...queues, ...invitations].map(({ queue }) => queue.close(true).catch(logged("A queue did not close"))),
    );
    await Promise.race([closed, sleep(SHUTDOWN_MS, undefined, { ref: false })]);
    jobStore.close();
  }
}
