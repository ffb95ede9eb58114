import type { Stage } from "../core/errors";
import type { JobEvent } from "../core/events";
import { sum } from "../core/tensor";

const STAGES: Stage[] = ["text", "denoise", "decode"];
/** A stage's own pace is trusted more than its estimate once this share of it has been timed. */
const HALF_TRUSTED_SHARE = 0.03;

/** Follows a job's events, and gives those that tell of time: metrics, and the seconds that remain. */
export class Stopwatch {
  private stageStarted = 0;
  private stepStarted = 0;
  private cacheHits = 0;
  /** The first work of a stage compiles its shaders, so its pace is taken from there on. */
  private mark: { time: number; done: number } | undefined;

  constructor(
    /** In seconds. */
    private readonly now: () => number,
    private readonly estimates: Record<Stage, number> | undefined,
  ) {}

  *follow(event: JobEvent): Generator<JobEvent> {
    const time = this.now();
    if (event.type === "stage") {
      const { stage, status } = event;
      if (status === "cached") yield { type: "metric", name: "cacheHits", stage, value: ++this.cacheHits };
      if (status === "finished") yield { type: "metric", name: "stageSeconds", stage, value: time - this.stageStarted };
      if (status !== "started") return;
      [this.stageStarted, this.mark] = [time, undefined];
      if (this.estimates) yield { type: "remaining", seconds: this.estimates[stage] + this.after(stage) };
    } else if (event.type === "step") {
      yield { type: "metric", name: "stepSeconds", step: event.step, value: time - this.stepStarted };
      this.stepStarted = time;
    } else if (event.type === "progress" && event.task === "running") {
      const { stage, done, total } = event;
      if (!this.mark && this.stepStarted < this.stageStarted) this.stepStarted = time;
      if (done === 0) return;
      const mark = (this.mark ??= { time, done });
      if (!this.estimates) return;
      // The estimate counts as a little work that went as planned.
      const timedShare = (done - mark.done) / total;
      const whole = (time - mark.time + HALF_TRUSTED_SHARE * this.estimates[stage]) / (timedShare + HALF_TRUSTED_SHARE);
      yield { type: "remaining", seconds: whole * (1 - done / total) + this.after(stage) };
    }
  }

  private after(stage: Stage): number {
    return sum(STAGES.slice(STAGES.indexOf(stage) + 1).map((later) => this.estimates?.[later] ?? 0));
  }
}
