/** What a caller can do with jobs, apart from HTTP. */
import { randomUUID } from "node:crypto";
import * as v from "valibot";
import { fingerprint, formatBytes } from "../../src/core/bytes";
import type { Bytes } from "../../src/core/tensor";
import { Sha256, validate } from "../../src/core/validate";
import type { Manifest } from "../../src/models/manifest";
import { decodeBundle, encodeBundle } from "../../src/net/jobs/bundle";
import { weightsOf, type JobStatus } from "../../src/net/jobs/protocol";
import type { RemoteStage } from "../../src/request/remote";
import { Admission, type ServerLimits } from "./admission";
import { ApiError } from "./api-error";
import { queueName, stateOf, type Checkpoint, type JobRecord, type JobStore } from "./job-store";
import { checkTask, hasStage } from "./stage-inputs";
import type { TensorStore } from "./tensor-store";
import { checkValues } from "./tensor-values";
import type { Caller } from "./tokens";
import { UploadRoom } from "./upload-room";
import { WorkerLiveness } from "./worker-liveness";

const Body = v.strictObject({ weights: v.optional(Sha256), input: v.unknown() });

export interface ReceivedBody {
  /** The SHA-256 of its bytes. */
  hash: string;
  parse(): unknown;
}

export interface Submission {
  model: string;
  stage: RemoteStage;
  /** A submission that is repeated with the same key and body is the same job. */
  key: string | undefined;
  /** As the request announces it. */
  bytes: number;
  read(limit: number, signal: AbortSignal): Promise<ReceivedBody>;
}

export class Jobs {
  private readonly admission: Admission;
  private readonly liveness: WorkerLiveness;
  private readonly uploadRoom: UploadRoom;

  constructor(
    private readonly jobStore: JobStore,
    private readonly store: TensorStore,
    private readonly limits: ServerLimits,
    private readonly manifestOf: (model: string) => Promise<Manifest>,
  ) {
    this.admission = new Admission(jobStore, limits);
    this.liveness = new WorkerLiveness(jobStore);
    this.uploadRoom = new UploadRoom(limits.bodyBytes);
  }

  /** All that can be refused without the body is refused before it is read. */
  async submit(caller: Caller, submission: Submission): Promise<JobStatus> {
    const { model, stage, key = randomUUID() } = submission;
    const allowed = caller.visitor?.limits;
    const queue = queueName(stage, model);
    const id = `job-${(await fingerprint([caller.id, queue, key])).slice(0, 32)}`;
    const limit = Math.min(this.limits.bodyBytes, allowed?.bodyBytes ?? Infinity);
    const withBody = <T>(use: (body: ReceivedBody) => T | Promise<T>): Promise<T> =>
      this.uploadRoom.hold(caller, submission.bytes || limit, (signal) => submission.read(limit, signal), use);
    await this.admission.countRequest(caller);
    if (submission.bytes > limit) throw new ApiError(413, "over-limit", `a job's body can be ${formatBytes(limit)}.`);
    const earlier = await this.jobStore.read(id);
    if (earlier) {
      await withBody(({ hash }) => checkSameBody(earlier, hash));
      return { ...(await this.status(caller, id)), jobsAtOnce: await this.admission.jobsAtOnce(caller, model) };
    }
    if (allowed?.stages?.includes(stage) === false || allowed?.models?.includes(model) === false)
      throw new ApiError(403, "unauthorized", `this token is not for the ${stage} stage of ${model}.`);
    const manifest = await this.manifestOf(model);
    if (!hasStage(manifest, stage)) throw new ApiError(400, "invalid-request", `${model} has no ${stage} stage.`);
    await this.admission.check(caller, queue);

    const stored = await withBody(async (received) => {
      const body = validate(Body, received.parse(), "invalid-request");
      const weights = await weightsOf(manifest, stage);
      if ((body.weights ?? weights) !== weights)
        throw new ApiError(409, "invalid-pack", `the server's ${model} has other weights than this device's.`);
      const { task, work } = checkTask(manifest, stage, body.input);
      if (allowed && work > allowed.work) {
        const problem = `this job is ${work} tokens times passes, and this token allows ${allowed.work}.`;
        throw new ApiError(403, "over-limit", `${problem} Ask for a smaller or shorter clip.`);
      }
      if (!(await this.liveness.hasWorker(queue)))
        throw new ApiError(503, "no-worker", `no worker is running the ${stage} stage of ${model}.`);
      checkValues(task.input);
      return { input: await this.store.put(encodeBundle({ weights, task })), bodyHash: received.hash };
    });
    const job = { owner: caller.id, model, stage, ...stored };
    await this.admission.admit(caller, queue, id, () => this.jobStore.create(id, job, this.limits.expire));
    // Another submission with this key may have been admitted first.
    const record = await this.find(caller, id);
    checkSameBody(record, stored.bodyHash);
    return { ...statusOf(id, record), jobsAtOnce: await this.admission.jobsAtOnce(caller, model) };
  }

  /** With `wait`, it waits for a version above that one, until the signal fires. */
  async status(caller: Caller, id: string, wait?: { after: number; signal: AbortSignal }): Promise<JobStatus> {
    let looks = 0;
    const look = async (): Promise<JobRecord | undefined> => {
      const record = await this.findAndFailIfAbandoned(caller, id);
      // A server may have stopped between writing the record and the queue.
      if (looks++ === 0 && stateOf(record) === "queued") await this.jobStore.enqueue(id, record);
      return record.outcome || record.version > (wait?.after ?? -1) ? record : undefined;
    };
    const found = await (wait ? this.jobStore.watch([id], wait.signal, look) : look());
    return statusOf(id, found ?? (await this.find(caller, id)));
  }

  async result(caller: Caller, id: string): Promise<Bytes> {
    const record = await this.find(caller, id);
    if (!record.outcome || !("result" in record.outcome))
      throw new ApiError(409, "invalid-request", `this job is ${stateOf(record)}, and has no result.`);
    const result = await this.store.get(record.outcome.result);
    if (result) return result;
    throw new ApiError(410, "failed", "this job's result has expired.");
  }

  async preview(caller: Caller, id: string): Promise<Bytes> {
    const { checkpoint } = await this.find(caller, id);
    const bytes = checkpoint && (await this.store.get(checkpoint));
    if (!bytes) throw new ApiError(404, "invalid-request", "this job has no preview now.");
    const { state, shape, velocityNorm } = decodeBundle(bytes) as Checkpoint;
    return encodeBundle({ step: state.step, latents: { shape, data: state.clean }, velocityNorm });
  }

  async cancel(caller: Caller, id: string): Promise<JobStatus> {
    await this.end(id, await this.find(caller, id), "cancelled", "the job was cancelled.");
    return statusOf(id, await this.find(caller, id));
  }

  /** Another caller's job is answered as one that does not exist. */
  private async find(caller: Caller, id: string): Promise<JobRecord> {
    const record = await this.jobStore.read(id);
    if (record?.owner === caller.id) return record;
    throw new ApiError(404, "invalid-request", "this token has no such job. It may have expired.");
  }

  private async findAndFailIfAbandoned(caller: Caller, id: string): Promise<JobRecord> {
    const record = await this.find(caller, id);
    const { outcome, stage, model } = record;
    if (outcome || !(await this.liveness.isAbandoned(queueName(stage, model)))) return record;
    await this.end(id, record, "no-worker", `no worker has run the ${stage} stage of ${model} for a minute.`);
    return this.find(caller, id);
  }

  private async end(id: string, record: JobRecord, code: "cancelled" | "no-worker", detail: string): Promise<void> {
    await this.jobStore.finish(id, record, { failure: { code, detail, stage: record.stage } });
    // One that a worker holds stays, until that worker has read its outcome.
    await this.jobStore.queue(queueName(record.stage, record.model)).remove(id);
  }
}

function checkSameBody({ bodyHash }: JobRecord, hash: string): void {
  if (bodyHash === undefined || bodyHash === hash) return;
  throw new ApiError(422, "invalid-request", "this Idempotency-Key was used with another body. Give each job its own.");
}

function statusOf(id: string, record: JobRecord): JobStatus {
  const { version, progress, step, attempts, resumedAfter, splitSteps, outcome, stage } = record;
  const error = outcome && "failure" in outcome ? { ...outcome.failure, stage } : undefined;
  return { id, state: stateOf(record), version, progress, step, attempts, resumedAfter, splitSteps, error };
}
