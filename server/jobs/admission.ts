/** Whether a caller may add a job now. The counts are in Redis, so several servers share them. */
import { takingTurns } from "../../src/core/async";
import { ApiError, busy } from "./api-error";
import { PREFIX, queueName, type JobStore } from "./job-store";
import type { Caller } from "./tokens";

const MINUTE = 60;
/** For the count of one minute's submissions. */
const KEPT_SECONDS = 2 * MINUTE;

/** One runs while the other is on its way, or is decoded by its caller. */
const JOBS_PER_WORKER = 2;

export interface ServerLimits {
  /** Jobs that wait in one queue. */
  queue: number;
  /** The owner's submissions in a minute. */
  rate: number;
  bodyBytes: number;
  /** In seconds, for tensors and for the records of jobs. */
  expire: number;
}

export class Admission {
  private readonly inTurn = takingTurns();

  constructor(
    private readonly jobStore: JobStore,
    private readonly limits: ServerLimits,
  ) {}

  /** Counts every submission, even one that is then refused. */
  async countRequest({ id, visitor }: Caller): Promise<void> {
    const max = visitor?.limits.jobsAMinute ?? this.limits.rate;
    const second = Math.floor(Date.now() / 1000);
    const key = `${PREFIX}:rate:${id}:${Math.floor(second / MINUTE)}`;
    const commands = this.jobStore.redis.multi().incr(key).expire(key, KEPT_SECONDS);
    const [[, count]] = (await commands.exec()) ?? [];
    if (Number(count) > max) throw busy(`this token can submit ${max} jobs a minute.`, MINUTE - (second % MINUTE));
  }

  async check({ id, visitor }: Caller, queue: string): Promise<void> {
    const { jobStore, limits } = this;
    if (visitor) {
      const { jobs, jobsAtOnce } = visitor.limits;
      if (Number(await jobStore.redis.get(`${PREFIX}:spent:${visitor.jti}`)) >= jobs)
        throw new ApiError(403, "over-limit", `this token has had its ${jobs} jobs.`);
      if ((await this.unfinishedOf(id)) >= jobsAtOnce)
        throw busy(`this token can have ${jobsAtOnce} unfinished jobs at once.`);
    }
    if ((await jobStore.queue(queue).getWaitingCount()) >= limits.queue)
      throw busy(`the queue is full, with ${limits.queue} jobs.`);
  }

  /** How many unfinished jobs keep a model's DiT workers busy, as far as the caller's token allows. */
  async jobsAtOnce({ visitor }: Caller, model: string): Promise<number> {
    const workers = await this.jobStore.workers(queueName("denoise", model));
    return Math.min(visitor?.limits.jobsAtOnce ?? Infinity, JOBS_PER_WORKER * Math.max(1, workers));
  }

  /** Checks again and adds the job, with no other of this server's submissions in between. */
  admit(caller: Caller, queue: string, job: string, add: () => Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      await this.check(caller, queue);
      await add();
      if (!caller.visitor) return;
      const [spent, unfinished] = [`${PREFIX}:spent:${caller.visitor.jti}`, `${PREFIX}:unfinished:${caller.id}`];
      await this.jobStore.redis
        .multi()
        .incr(spent)
        .expireat(spent, caller.visitor.exp + MINUTE)
        .sadd(unfinished, job)
        .expire(unfinished, this.limits.expire)
        .exec();
    });
  }

  private async unfinishedOf(caller: string): Promise<number> {
    const { jobStore } = this;
    const key = `${PREFIX}:unfinished:${caller}`;
    for (const id of await jobStore.redis.smembers(key)) {
      const record = await jobStore.read(id);
      if (!record || record.outcome) await jobStore.redis.srem(key, id);
    }
    return jobStore.redis.scard(key);
  }
}
