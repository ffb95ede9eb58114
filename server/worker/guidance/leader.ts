/** A worker's search for a partner in its own job, and its use of one. Nothing here holds up the job for Redis. */
import { logged } from "../../../src/core/debug-log";
import { required } from "../../../src/core/errors";
import type { Floats } from "../../../src/core/tensor";
import { decodeBundle, encodeBundle } from "../../../src/net/jobs/bundle";
import { HEARTBEAT_MS, type JobStore } from "../../jobs/job-store";
import type { TensorStore } from "../../jobs/tensor-store";
import type { Answer, BranchMessage, Question, Reply } from "../messages";
import { idOf, listen, publish, type Invitation, type Message } from "./protocol";

const PRESUMED_GONE_MS = 2 * HEARTBEAT_MS;

interface Round {
  number: number;
  question: Question;
  askedAt: number;
  /** The question's hash, if there was a partner to store it for. */
  stored?: Promise<string | undefined>;
  /** When the partner began on it. */
  startedAt?: number;
  answer: Promise<Answer | undefined>;
  settle: (answer?: Answer) => void;
}

export class Leader {
  private readonly id: string;
  private round: Round | undefined;
  private rounds = 0;
  private heardAt = -Infinity;
  /** What the partner's last answer took, or `Infinity` while one is overdue. */
  private partnerMs = 0;
  private isClosed = false;
  /** Set while the executor has been told that there is no partner. */
  private wake: Reply | undefined;
  private withdraw = (): void => undefined;

  constructor(
    private readonly jobStore: JobStore,
    private readonly store: TensorStore,
    private readonly invitation: Invitation,
    private readonly onSplitStep: () => void,
  ) {
    this.id = idOf(invitation);
  }

  /** Idle workers watch `topic`. */
  invite(queue: string, topic: string): void {
    const { jobStore, id } = this;
    const listening = listen(jobStore, id, (message) => this.onMessage(message));
    const invited = listening
      .then(() => jobStore.add(queue, id, this.invitation, topic))
      .catch(logged("No partner was invited"));
    this.withdraw = () =>
      void invited
        .then(async () => {
          (await listening)();
          // One that a partner holds stays, until that partner ends it.
          await jobStore.queue(queue).remove(id);
        })
        .catch(logged("An invitation was not withdrawn"));
  }

  /** From the executor, before and after the positive branch. */
  receive(message: BranchMessage, reply: Reply): void {
    if ("question" in message) {
      let settle: Round["settle"] = () => undefined;
      const answer = new Promise<Answer | undefined>((resolve) => (settle = resolve));
      this.round = { number: ++this.rounds, question: message.question, askedAt: performance.now(), answer, settle };
      this.post();
    } else if ("collect" in message) {
      void this.collect(required(this.round, "a question"), message.collect.inInt8).then((velocity) => {
        this.endRound();
        const hasPartner = this.hasPartner();
        this.wake = hasPartner ? undefined : reply;
        reply({ velocity, hasPartner });
      });
    }
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.round?.settle();
    this.endRound();
    if (this.heardAt > -Infinity) publish(this.jobStore, this.id, { kind: "dismissed" });
    this.withdraw();
  }

  private hasPartner(): boolean {
    return !this.isClosed && performance.now() - this.heardAt < PRESUMED_GONE_MS;
  }

  private post(): void {
    const { round, id } = this;
    if (!round || round.stored || !this.hasPartner()) return;
    // The id keeps two equal jobs from deleting each other's.
    round.stored = this.store.put(encodeBundle({ id, ...round.question })).catch(logged("A question was lost"));
    void round.stored.then((tensor) => {
      if (tensor && this.round === round) publish(this.jobStore, id, { kind: "question", round: round.number, tensor });
    });
  }

  private onMessage(message: Message): void {
    const round = "round" in message && message.round === this.round?.number ? this.round : undefined;
    if (message.kind === "present" && !this.isClosed) {
      this.heardAt = performance.now();
      this.wake?.({ hasPartner: true });
      this.wake = undefined;
      this.post();
    } else if (message.kind === "left") {
      this.heardAt = -Infinity;
      this.partnerMs = 0;
      this.round?.settle();
    } else if (message.kind === "started" && round) {
      round.startedAt = performance.now();
    } else if (message.kind === "answer") {
      this.partnerMs = message.ms;
      void this.read(message.tensor, round);
    }
  }

  private async read(tensor: string, round: Round | undefined): Promise<void> {
    const bytes = round && (await this.store.get(tensor).catch(logged("An answer was lost")));
    round?.settle(bytes && (decodeBundle(bytes) as Answer));
    await this.store.discard(tensor);
  }

  /** An answer is awaited only if it is under way and due sooner than the leader could compute it, and no longer. */
  private async collect(round: Round, inInt8: boolean): Promise<Floats | undefined> {
    const now = performance.now();
    const ownMs = now - round.askedAt;
    if (round.startedAt === undefined || round.startedAt + this.partnerMs > now + ownMs) return undefined;
    const timer = setTimeout(() => {
      this.partnerMs = Infinity;
      round.settle();
    }, ownMs);
    const answer = await round.answer;
    clearTimeout(timer);
    if (answer && answer.inInt8 !== inInt8) this.close();
    if (!answer || this.isClosed) return undefined;
    this.onSplitStep();
    return answer.velocity;
  }

  private endRound(): void {
    void this.round?.stored?.then((tensor) => (tensor ? this.store.discard(tensor) : undefined));
    this.round = undefined;
  }
}
