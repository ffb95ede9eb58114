import { toTabreelError } from "../core/errors";
import type { Emit } from "../core/events";
import { allBlobsOf } from "../core/manifest";
import { generate, type Cache } from "../pipeline/generate";
import type { JobPlan } from "../pipeline/plan";
import { Recovery, remembering } from "../pipeline/recover";
import { Stopwatch } from "../pipeline/stopwatch";
import { fitCopy, fitJob, type Fit, type Outlay } from "../planner/fit";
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

/** The same for any job, even one that runs no model. */
export function outlayOn(plan: JobPlan, chosen: ChosenDevice, budget = plan.memoryBytes): Fit | Outlay {
  const { abilities, ...device } = chosen;
  return plan.storyboard.made > 0 ? fitTo(plan, chosen, budget) : fitCopy(plan, device, abilities, budget);
}

/** Passes events on, each followed by the metrics that it gives rise to. */
function measuring({ emit }: Errand, stopwatch: Stopwatch, crew: Crew, onFinishedWork: () => void): Emit {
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
  let outlay = outlayOn(plan, chosen);
  for (const notice of outlay.notices) errand.emit({ type: "notice", ...notice });
  const { helper, storyboard } = plan;
  if (helper) await shelf.stock(helper.id, helper.manifest, allBlobsOf(helper.manifest), errand);
  if (plan.blobs.length > 0) await shelf.stock(plan.settings.model, plan.manifest, plan.blobs, errand);

  const recovery = new Recovery(plan.memoryBytes, plan.precision);
  const cache = remembering(workshop.cache);
  const folder = await spoolFolder();
  crew.peakGpuBytes = 0;
  for (;;) {
    const { abilities, ...device } = chosen;
    try {
      const site = {
        ...shelf.placeOf(plan.settings.model),
        interpolatorPack: helper && shelf.placeOf(helper.id).pack,
        device,
        spoolFolder: recovery.spoolsToDisk ? folder : undefined,
      };
      const fit = "dit" in outlay ? outlay : undefined;
      const stopwatch = new Stopwatch(errand.now, outlay.stageSeconds, storyboard.segments.length);
      const emit = measuring(errand, stopwatch, crew, () => recovery.madeProgress());
      const bench = {
        stages: crew.stagesFor(site, signal, fit),
        cache,
        device,
        emit,
        unpaused,
        previewFrames: fit?.previewFrames ?? 1,
      };
      const files = await generate(fit?.preview ? plan : { ...plan, previewDecoder: undefined }, bench);
      crew.dismiss("decoder");
      return files;
    } catch (thrown) {
      crew.dismiss();
      signal.throwIfAborted();
      const { precision } = recovery;
      const notice = recovery.after(toTabreelError(thrown), outlay.bytes, device.backend === "webgpu" && !!device.half);
      if (recovery.precision !== precision)
        chosen = await chooseDevice(plan.backend, signal, errand.emit, recovery.precision);
      try {
        outlay = outlayOn(plan, chosen, recovery.budget);
      } catch {
        // Nothing smaller exists, and the first error says more than the planner's.
        throw thrown;
      }
      errand.emit({ type: "notice", ...notice });
    }
  }
}
