/**
 * All that the server and the workers share in Redis. BullMQ hands each job's id to a worker, and again if that worker
 * dies. What is known of the job is in a record beside it, whose outcome can be written only once.
 */
import { EventEmitter } from "node:events";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { logged } from "../../src/core/debug-log";
import type { Failure } from "../../src/core/errors";
import type { Shape } from "../../src/core/tensor";
import type { SamplerState } from "../../src/engine/sampling/flow";
import type { JobStatus } from "../../src/net/jobs/protocol";
import type { RemoteStage } from "../../src/request/remote";
import { connectRedis } from "./redis";

export const PREFIX = "tabreel";
const CHANNEL = `${PREFIX}:news`;
export const HEARTBEAT_MS = 2000;
const PRESUMED_DEAD_MS = 4 * HEARTBEAT_MS;

export type JobOutcome = { result: string } | { failure: Failure };

/** Tensors are here only as their hashes in the store. */
export interface JobRecord extends Pick<
  JobStatus,
  "version" | "progress" | "step" | "attempts" | "resumedAfter" | "splitSteps"
> {
  owner: string;
  model: string;
  stage: RemoteStage;
  input: string;
  /** Of the request that made it. Earlier releases did not store one. */
  bodyHash?: string;
  /** In milliseconds since 1970. */
  accepted: number;
  checkpoint?: string;
  /** The attempt that last finished a step. */
  progressedAt: number;
  outcome?: JobOutcome;
}

/** Where a denoising job has got to, as the tensor store holds it. */
export interface Checkpoint {
  state: SamplerState;
  shape: Shape;
  velocityNorm: number;
}

/**
 * Changes the record unless it has expired or has its outcome, tells of that, and says whether it did. An outcome is
 * tallied in the same write, so that no crash comes between the two.
 */
const CHANGE = `
if redis.call("EXISTS", KEYS[1]) == 0 or redis.call("HEXISTS", KEYS[1], "outcome") == 1 then return 0 end
redis.call("HSET", KEYS[1], unpack(ARGV, 4))
redis.call("HINCRBY", KEYS[1], "version", 1)
redis.call("EXPIRE", KEYS[1], redis.call("HGET", KEYS[1], "lifetime"))
redis.call("PUBLISH", "${CHANNEL}", ARGV[1])
if ARGV[2] ~= "" then
  redis.call("HINCRBY", KEYS[2], ARGV[2], 1)
  redis.call("HINCRBYFLOAT", KEYS[3], ARGV[2], ARGV[3])
end
return 1`;

const CREATE = `
if redis.call("EXISTS", KEYS[1]) == 1 then return 0 end
redis.call("HSET", KEYS[1], "lifetime", ARGV[1], unpack(ARGV, 2))
return redis.call("EXPIRE", KEYS[1], ARGV[1])`;

export function queueName(stage: RemoteStage, model: string): string {
  return `${stage}.${model}`;
}

const keyOf = (id: string): string => `${PREFIX}:job:${id}`;
const flatten = (fields: object): string[] =>
  Object.entries(fields).flatMap(([name, value]) => [name, JSON.stringify(value)]);

export function stateOf({ outcome, attempts }: JobRecord): JobStatus["state"] {
  if (!outcome) return attempts > 0 ? "running" : "queued";
  return "result" in outcome ? "done" : outcome.failure.code === "cancelled" ? "cancelled" : "failed";
}

export class JobStore {
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly queues = new Map<string, Queue>();

  private constructor(
    readonly redis: Redis,
    private readonly subscriber: Redis,
  ) {
    subscriber.on("message", (channel, text) =>
      channel === CHANNEL ? this.changes.emit(`about ${text}`) : this.changes.emit(channel, text),
    );
  }

  static async open(url: string, waitsForRedis: boolean): Promise<JobStore> {
    const redis = await connectRedis(url, waitsForRedis);
    const subscriber = await connectRedis(url, true);
    await subscriber.subscribe(CHANNEL);
    return new JobStore(redis, subscriber);
  }

  queue(name: string): Queue {
    const options = { connection: this.redis, prefix: PREFIX, skipVersionCheck: true };
    const queue =
      this.queues.get(name) ?? new Queue(name, options).on("error", logged(`The queue ${name} had an error`));
    this.queues.set(name, queue);
    return queue;
  }

  /** Doing this again changes nothing. A record expires `lifetime` seconds after its last change. */
  async create(
    id: string,
    job: Pick<JobRecord, "owner" | "model" | "stage" | "input" | "bodyHash">,
    lifetime: number,
  ): Promise<void> {
    const counts = { version: 0, step: 0, attempts: 0, resumedAfter: 0, progressedAt: 0 };
    const record: JobRecord = { ...job, accepted: Date.now(), ...counts };
    await this.redis.eval(CREATE, 1, keyOf(id), lifetime, ...flatten(record));
    await this.enqueue(id, job);
  }

  enqueue(id: string, { stage, model }: Pick<JobRecord, "stage" | "model">): Promise<void> {
    return this.add(queueName(stage, model), id, {});
  }

  /** Wakes those who watch `topic`. BullMQ ignores an id that it has already. */
  async add(queue: string, id: string, data: object, topic = queue): Promise<void> {
    await this.queue(queue).add(topic, data, { jobId: id, removeOnComplete: true, removeOnFail: true });
    await this.redis.publish(CHANNEL, topic);
  }

  /** It reaches those who listen now, and is not kept. */
  async publish(name: string, text: string): Promise<void> {
    await this.redis.publish(`${CHANNEL}:${name}`, text);
  }

  /** Gives a function that stops the listening. */
  async listen(name: string, onMessage: (text: string) => void): Promise<() => void> {
    const channel = `${CHANNEL}:${name}`;
    await this.subscriber.subscribe(channel);
    this.changes.on(channel, onMessage);
    return () => {
      this.changes.off(channel, onMessage);
      this.subscriber.unsubscribe(channel).catch(logged("A channel was not left"));
    };
  }

  async read(id: string): Promise<JobRecord | undefined> {
    const fields = Object.entries(await this.redis.hgetall(keyOf(id)));
    const record = Object.fromEntries(fields.map(([name, json]) => [name, JSON.parse(json) as unknown]));
    return fields.length > 0 ? (record as unknown as JobRecord) : undefined;
  }

  change(id: string, fields: Partial<JobRecord>): Promise<boolean> {
    return this.write(id, fields);
  }

  /** Of several that finish one job, the first counts, and is told so. `fields` change with the outcome. */
  finish(id: string, record: JobRecord, outcome: JobOutcome, fields: Partial<JobRecord> = {}): Promise<boolean> {
    const tally = `${queueName(record.stage, record.model)} ${stateOf({ ...record, outcome })}`;
    return this.write(id, { ...fields, outcome }, tally, (Date.now() - record.accepted) / 1000);
  }

  /** By a queue's name, a space and a state. */
  tallies(kind: "finished" | "seconds"): Promise<Record<string, string>> {
    return this.redis.hgetall(`${PREFIX}:${kind}`);
  }

  /**
   * Looks until it finds something or the signal fires: at once, at each message about a job's id or a queue's
   * name, and each second, as messages are lost while Redis is away.
   */
  async watch<T>(
    topics: readonly string[],
    signal: AbortSignal,
    look: () => Promise<T | undefined>,
  ): Promise<T | undefined> {
    while (!signal.aborted) {
      let wake = (): void => undefined;
      const woken = new Promise<void>((resolve) => (wake = resolve));
      const timer = setTimeout(wake, 1000);
      signal.addEventListener("abort", wake);
      for (const topic of topics) this.changes.on(`about ${topic}`, wake);
      try {
        const found = await look();
        if (found !== undefined) return found;
        await woken;
      } finally {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        for (const topic of topics) this.changes.off(`about ${topic}`, wake);
      }
    }
    return undefined;
  }

  /** Redis's own clock is used throughout, as the machines' may differ. */
  async heartbeat(worker: string, queues: readonly string[], isAlive = true): Promise<void> {
    const now = await this.now();
    const commands = this.redis.multi();
    for (const name of queues) {
      const key = `${PREFIX}:workers:${name}`;
      commands.zadd(key, isAlive ? now : 0, worker).zremrangebyscore(key, 0, now - PRESUMED_DEAD_MS);
    }
    await commands.exec();
  }

  async workers(queue: string): Promise<number> {
    return this.redis.zcount(`${PREFIX}:workers:${queue}`, (await this.now()) - PRESUMED_DEAD_MS, "+inf");
  }

  close(): void {
    for (const connection of [this.redis, this.subscriber]) connection.disconnect();
  }

  private async write(id: string, fields: Partial<JobRecord>, tally = "", seconds = 0): Promise<boolean> {
    const keys = [keyOf(id), `${PREFIX}:finished`, `${PREFIX}:seconds`];
    return (await this.redis.eval(CHANGE, keys.length, ...keys, id, tally, seconds, ...flatten(fields))) === 1;
  }

  private async now(): Promise<number> {
    const [seconds, microseconds] = (await this.redis.time()).map(Number);
    return 1000 * seconds + microseconds / 1000;
  }
}
