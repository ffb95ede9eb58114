import { toTabreelError } from "../core/errors";
import type { Emit } from "../core/events";
import { generate, type Cache } from "../pipeline/generate";
import type { JobPlan } from "../pipeline/plan";
import { Recovery, remembering } from "../pipeline/recover";
import { Stopwatch } from "../pipeline/stopwatch";
import { fitJob, type Fit } from "../planner/fit";
import { spoolFolder } from "../storage/spools";
import { chooseDevice, type ChosenDevice } from "./choose-device";
import type { Crew } from "./crew";
import type { Pace } from "./job";
import type { Shelf } from "./shelf";

/** What a client's jobs share. */
export interface Workshop {
  crew: Crew;
  cache: Cache;
  shelf: Shelf;
}

/** What belongs to one job. */
export interface Errand extends Pace {
  signal: AbortSignal;
  emit: Emit;
}

export function fitTo(plan: JobPlan, { abilities, ...device }: ChosenDevice, budget = plan.memoryBytes): Fit {
  return fitJob(plan, device, abilities, budget);
}

/** Passes events on, each followed by the metrics that it gives rise to. */
function measuring({ emit, now }: Errand, fit: Fit, crew: Crew, onFinishedWork: () => void): Emit {
  const stopwatch = new Stopwatch(now, fit.stageSeconds);
  return (event) => {
    for (const each of [event, ...stopwatch.follow(event)]) emit(each);
    const finished = event.type === "stage" && event.status === "finished";
    const after = event.type === "step" ? { step: event.step } : finished && { stage: event.stage };
    if (!after) return;
    onFinishedWork();
    emit({ type: "metric", name: "gpuBytes", value: crew.gpuBytes, ...after });
    emit({ type: "metric", name: "peakGpuBytes", value: crew.peakGpuBytes, ...after });
  };
}

/** Fits the job to the device, downloads what is missing, and runs it until it is done or cannot recover. */
export async function runJob(plan: JobPlan, { crew, shelf, ...workshop }: Workshop, errand: Errand): Promise<Blob[]> {
  const { signal, unpaused } = errand;
  let chosen = await chooseDevice(plan.backend, signal, errand.emit, plan.precision);
  let fit = fitTo(plan, chosen);
  for (const notice of fit.notices) errand.emit({ type: "notice", ...notice });
  await shelf.stock(plan.settings.model, plan.manifest, plan.blobs, errand);

  const recovery = new Recovery(plan.memoryBytes, plan.precision);
  const cache = remembering(workshop.cache);
  const folder = await spoolFolder();
  crew.peakGpuBytes = 0;
  for (;;) {
    const { abilities, ...device } = chosen;
    try {
      const site = {
        ...shelf.placeOf(plan.settings.model),
        device,
        spoolFolder: recovery.spoolsToDisk ? folder : undefined,
      };
      const emit = measuring(errand, fit, crew, () => recovery.madeProgress());
      const bench = {
        stages: crew.stagesFor(site, signal, fit),
        cache,
        device,
        emit,
        unpaused,
        previewFrames: fit.previewFrames,
      };
      const files = await generate(fit.preview ? plan : { ...plan, previewDecoder: undefined }, bench);
      crew.dismiss("decoder");
      return files;
    } catch (thrown) {
      crew.dismiss();
      signal.throwIfAborted();
      const { precision } = recovery;
      const notice = recovery.after(toTabreelError(thrown), fit.bytes, device.backend === "webgpu" && !!device.half);
      if (recovery.precision !== precision)
        chosen = await chooseDevice(plan.backend, signal, errand.emit, recovery.precision);
      try {
        fit = fitTo(plan, chosen, recovery.budget);
      } catch {
        // Nothing smaller exists, and the first error says more than the planner's.
        throw thrown;
      }
      errand.emit({ type: "notice", ...notice });
    }
  }
}
