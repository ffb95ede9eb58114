/** An idle worker's part in another's job. */
import * as v from "valibot";
import { logError, logged } from "../../../src/core/debug-log";
import { TabreelError, toTabreelError } from "../../../src/core/errors";
import { decodeBundle, encodeBundle } from "../../../src/net/jobs/bundle";
import { stateOf, type JobRecord } from "../../jobs/job-store";
import { readJob, type AttemptContext } from "../attempt";
import type { Answer, Question } from "../messages";
import { idOf, Invitation, listen, publish, type Message } from "./protocol";

/** An invitation that is `unfinished` is for any idle worker to take again. */
type Reason = "over" | "unfinished";

class Partner {
  private readonly id: string;
  /** It ends the executor at once. */
  private readonly failed = new AbortController();
  /** Why it takes no further question. */
  private reason: Reason | undefined;
  /** Only the newest is worth answering. */
  private asked: Extract<Message, { kind: "question" }> | undefined;
  private current = { round: 0, startedAt: 0 };
  private wake = (): void => undefined;

  constructor(
    private readonly context: AttemptContext,
    private readonly invitation: Invitation,
    private readonly queues: readonly string[],
  ) {
    this.id = idOf(invitation);
  }

  async run(shutdown: AbortSignal): Promise<Reason> {
    const { context, id, invitation } = this;
    const { jobStore } = context;
    const over = new AbortController();
    const stopListening = await listen(jobStore, id, (message) => {
      if (message.kind === "question") this.asked = message;
      if (message.kind === "dismissed") this.reason = "over";
      this.wake();
    });
    try {
      await this.look();
      jobStore
        .watch([invitation.job, ...this.queues], over.signal, () => this.look())
        .catch((error: unknown) => this.failed.abort(error));
      const record = await jobStore.read(invitation.job);
      if (record && !this.reason) await this.answer(record, AbortSignal.any([shutdown, this.failed.signal]));
      return this.reason ?? "over";
    } finally {
      over.abort();
      this.stop("over");
      stopListening();
      publish(jobStore, id, { kind: "left" });
    }
  }

  private async answer(record: JobRecord, signal: AbortSignal): Promise<void> {
    const job = { ...(await readJob(this.context, record)), role: "partner" as const };
    await this.context.executor.call({ job }, signal, (message, reply) => {
      if (!("answer" in message)) return;
      this.next(message.answer).then(
        (question) => reply({ question }),
        (error: unknown) => this.failed.abort(error),
      );
    });
  }

  /** The pass that is running is finished, as its leader gains what a waiting job loses, and the weights stay loaded. */
  private stop(reason: Reason): void {
    this.reason ??= reason;
    this.wake();
  }

  private async look(): Promise<undefined> {
    const { jobStore } = this.context;
    const [record, waiting] = await Promise.all([
      jobStore.read(this.invitation.job),
      Promise.all(this.queues.map((name) => jobStore.queue(name).getWaitingCount())),
    ]);
    if (record && stateOf(record) === "cancelled")
      this.failed.abort(new TabreelError("cancelled", "the job was cancelled."));
    if (!record || record.outcome || record.attempts !== this.invitation.attempt) this.stop("over");
    else if (waiting.some((count) => count > 0)) this.stop("unfinished");
    else if (!this.reason) publish(jobStore, this.id, { kind: "present" });
  }

  /** Sends an answer, and waits for the next question. */
  private async next(answer: Answer | undefined): Promise<Question | undefined> {
    const { id, context } = this;
    const { jobStore, store } = context;
    if (answer) {
      const { round, startedAt } = this.current;
      const tensor = await store.put(encodeBundle({ id, round, ...answer }));
      publish(jobStore, id, { kind: "answer", round, tensor, ms: performance.now() - startedAt });
    }
    while (!this.reason) {
      const { asked } = this;
      this.asked = undefined;
      if (!asked) {
        await new Promise<void>((resolve) => (this.wake = resolve));
        continue;
      }
      this.current = { round: asked.round, startedAt: performance.now() };
      publish(jobStore, id, { kind: "started", round: asked.round });
      // The leader deletes a question that it has answered itself.
      const bytes = await store.get(asked.tensor).catch(logged("A question was not read"));
      if (bytes) return decodeBundle(bytes) as Question;
    }
    return undefined;
  }
}

/**
 * Answers the leader's questions until its job is over, or one waits in any of `queues`. Says how the invitation stands
 * afterwards. A failure here is never the job's.
 */
export async function assist(
  context: AttemptContext,
  invitation: unknown,
  queues: readonly string[],
  shutdown: AbortSignal,
): Promise<string> {
  try {
    return await new Partner(context, v.parse(Invitation, invitation), queues).run(shutdown);
  } catch (thrown) {
    if (shutdown.aborted) return "unfinished";
    logError("A guidance branch failed", thrown);
    return toTabreelError(thrown).message;
  }
}
