import { toTabreelError } from "../core/errors";
import type { Emit, JobEvent } from "../core/events";
import { generate, type Cache } from "../pipeline/generate";
import type { JobPlan } from "../pipeline/plan";
import { Recovery, remembering } from "../pipeline/recover";
import { fitJob, type Fit } from "../planner/fit";
import { spoolFolder } from "../storage/spools";
import type { WeightStore } from "../storage/weight-store";
import { chooseDevice, type ChosenDevice } from "./choose-device";
import type { Crew } from "./crew";

/** What a client's jobs share. */
export interface Workshop {
  crew: Crew;
  cache: Cache;
  store: WeightStore | undefined;
}

export function fitTo(plan: JobPlan, { abilities, ...device }: ChosenDevice, budget = plan.memoryBytes): Fit {
  return fitJob(plan, device, abilities, budget);
}

/** Fits the job to the device, downloads what is missing, and runs it until it is done or cannot recover. */
export async function runJob(
  plan: JobPlan,
  pack: string,
  workshop: Workshop,
  signal: AbortSignal,
  report: Emit,
): Promise<Blob[]> {
  const { crew, store } = workshop;
  let chosen = await chooseDevice(plan.backend, signal, report, plan.precision);
  let fit = fitTo(plan, chosen);
  const recovery = new Recovery(plan.memoryBytes, plan.precision);
  const cache = remembering(workshop.cache);
  const emit = (event: JobEvent): void => {
    report(event);
    if (event.type !== "step" && !(event.type === "stage" && event.status === "finished")) return;
    recovery.madeProgress();
    report({ type: "memory", gpuBytes: crew.gpuBytes, peakGpuBytes: crew.peakGpuBytes });
  };

  for (const notice of fit.notices) report({ type: "notice", ...notice });
  await store?.fill(pack, plan.blobs, signal, (loaded, total) => report({ type: "download", loaded, total }));
  const place = { pack, useStore: store !== undefined, spoolFolder: await spoolFolder() };
  crew.peakGpuBytes = 0;
  for (;;) {
    try {
      const { abilities, ...device } = chosen;
      const stages = crew.stagesFor({ ...place, device }, signal, fit);
      const files = await generate(fit.preview ? plan : { ...plan, previewDecoder: undefined }, {
        stages,
        cache,
        device,
        emit,
      });
      crew.dismiss("decoder");
      return files;
    } catch (thrown) {
      crew.dismiss();
      signal.throwIfAborted();
      const { precision } = recovery;
      const notice = recovery.after(toTabreelError(thrown), fit.bytes, chosen.backend === "webgpu" && !!chosen.half);
      if (recovery.precision !== precision)
        chosen = await chooseDevice(plan.backend, signal, report, recovery.precision);
      try {
        fit = fitTo(plan, chosen, recovery.budget);
      } catch {
        // Nothing smaller exists, and the first error says more than the planner's.
        throw thrown;
      }
      report({ type: "notice", ...notice });
    }
  }
}
