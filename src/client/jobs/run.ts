/** Makes a prepared job's clip, and recovers from what it can. */
import { required, toTabreelError } from "../../core/errors";
import type { Emit } from "../../core/events";
import { withHalfRuns } from "../../engine/device";
import { settingsAfter, type JobPlan, type Settings } from "../../pipeline/plan";
import type { StageContext } from "../../pipeline/run/context";
import { EtaTracker } from "../../pipeline/run/eta";
import { generateSegments, joinSegments, type PartialClip } from "../../pipeline/run/generate";
import { Recovery, withMemoryCache } from "../../pipeline/run/recover";
import { runsRemotely } from "../../request/remote";
import { tempFolder } from "../../storage/temp-files";
import { chooseDevice } from "../choose-device";
import type { JobContext } from "../job";
import { withRemoteStages } from "../stages/remote-stages";
import { fitToDevice, type PreparedJob } from "./prepare";

export interface JobOutput {
  /** One MP4, or a PNG for each frame. */
  files: Blob[];
  /** Those of the clip that was made, which after a stop or with live sound is not the one that was planned. */
  settings: Settings;
}

/** Passes events on, each followed by the metrics that it gives rise to. */
function withMetrics({ emit, workers }: JobContext, eta: EtaTracker, recovery: Recovery): Emit {
  return (event) => {
    for (const each of [event, ...eta.follow(event)]) emit(each);
    const finished = event.type === "stage" && event.status === "finished";
    const after = event.type === "step" ? { step: event.step } : finished && { stage: event.stage };
    if (!after) return;
    recovery.madeProgress();
    emit({ type: "metric", name: "gpuBytes", value: workers.gpuBytes, ...after });
    emit({ type: "metric", name: "peakGpuBytes", value: workers.peakGpuBytes, ...after });
  };
}

/** A stop takes effect once the clip has a new segment to show. It then aborts the segment that is under way. */
async function generateUntilStopped(
  plan: JobPlan,
  { signal, stopping, workers }: JobContext,
  contextFor: (signal: AbortSignal) => StageContext,
): Promise<PartialClip> {
  const stopped = new AbortController();
  let clip: PartialClip | undefined;
  const stopIfDue = (): void => {
    if (stopping.aborted && clip && clip.frames > plan.timeline.copied) stopped.abort();
  };
  stopping.addEventListener("abort", stopIfDue);
  try {
    for await (clip of generateSegments(plan, contextFor(AbortSignal.any([signal, stopped.signal])))) {
      stopIfDue();
      if (stopped.signal.aborted) break;
    }
  } catch (error) {
    if (!stopped.signal.aborted) throw error;
  } finally {
    stopping.removeEventListener("abort", stopIfDue);
  }
  if (stopped.signal.aborted) workers.terminate();
  return required(clip, "the first segment");
}

async function attempt(job: PreparedJob, context: JobContext, recovery: Recovery): Promise<JobOutput> {
  const { workers, modelStore } = context;
  const { resources, helper, timeline, remote } = job;
  const { limits, ...device } = job.device;
  const config = {
    ...modelStore.locationOf(job.settings.model),
    interpolatorPack: helper && modelStore.locationOf(helper.id).pack,
    device,
    tempFolder: recovery.writesTempFiles ? await tempFolder() : undefined,
  };
  const memory = "dit" in resources ? resources : undefined;
  const plan = memory?.preview ? job : { ...job, previewDecoder: undefined };
  const eta = new EtaTracker(context.now, resources.stageSeconds, timeline.segments.length);
  const emit = withMetrics(context, eta, recovery);
  const clip = await generateUntilStopped(plan, context, (signal) => {
    const stages = withRemoteStages(workers.stagesFor(config, signal, memory), job, { ...context, signal, emit });
    return { ...context, signal, emit, stages, device, remote, previewFrames: memory?.previewFrames };
  });
  workers.terminate("encoder", "audio");
  const files = await joinSegments(plan, workers.stagesFor(config, context.signal), clip);
  if (!memory?.warm.keepsDecoder) workers.terminate("decoder");
  return { files, settings: settingsAfter(plan, clip.frames - (timeline.made > 0 ? timeline.copied : 0)) };
}

/** Gives the job as it is to be tried again, or throws. */
async function recover(
  job: PreparedJob,
  context: JobContext,
  recovery: Recovery,
  thrown: unknown,
): Promise<PreparedJob> {
  const { signal, emit } = context;
  const error = toTabreelError(thrown);
  // A server has tried again itself, and this device's budget is nothing to it.
  if (error.stage && runsRemotely(job.remote, error.stage)) throw error;
  const { precision, halvings } = recovery;
  let { device } = job;
  const notice = recovery.after(error, job.resources.bytes, device.backend === "webgpu" && !!device.half);
  if (recovery.precision !== precision)
    device = await chooseDevice({ ...job, precision: recovery.precision }, signal, emit);
  if (recovery.halvings > halvings && device.backend === "webgpu")
    device = withHalfRuns(device, "dit" in job.resources ? job.resources.dit.layout.rows : undefined);
  try {
    const retried = fitToDevice(job, device, recovery.budget);
    emit({ type: "notice", ...notice });
    return retried;
  } catch {
    // Nothing smaller exists, and the first error says more than the planner's.
    throw error;
  }
}

/** The caller holds the job lock, alone or with other jobs. */
export async function run(job: PreparedJob, context: JobContext): Promise<JobOutput> {
  const { workers, modelStore } = context;
  if (job.helper) await modelStore.ensureHelper(job.helper, context);
  if (job.blobs.length > 0) await modelStore.ensureDownloaded(job.settings.model, job.manifest, job.blobs, context);
  await modelStore.keepLoras(job.loras?.loras ?? [], context.emit);

  const recovery = new Recovery(job.memoryBytes, job.precision);
  const cache = withMemoryCache(context.cache);
  workers.peakGpuBytes = 0;
  for (;;) {
    try {
      return await attempt(job, { ...context, cache }, recovery);
    } catch (error) {
      workers.terminate();
      context.signal.throwIfAborted();
      job = await recover(job, context, recovery, error);
    }
  }
}
