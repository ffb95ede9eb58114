/** Fits a job to a device. Every figure is read off the graphs that the job will run. */
import { formatBytes } from "../../core/bytes";
import { TabreelError, type Stage } from "../../core/errors";
import type { Notice } from "../../core/events";
import type { Shape } from "../../core/tensor";
import { kernelsOf, type Device, type DeviceLimits, type Flops } from "../../engine/device";
import { flopsOf, totalWork } from "../../engine/graph/cost";
import { familyOf } from "../../models/families";
import { fitDecoder } from "../../models/vae/decoder-memory";
import { fitEncoder } from "../../models/vae/encoder-memory";
import { fitDit, type DitMemoryPlan } from "../../models/wan/memory";
import { runsRemotely } from "../../request/remote";
import { DEFAULT_MEMORY } from "../../request/schema";
import type { JobPlan } from "../plan";
import { fitInterpolator } from "./interpolator";
import {
  clipLayerCost,
  decodeWork,
  denoiseWork,
  encodeWork,
  timeCopy,
  timeJob,
  UNTIMED,
  type FittedStages,
  type Times,
} from "./time-estimate";
import { COLD, planWarmWorkers, type WarmPlan } from "./warm-workers";

/** The rest of the budget is for the error of these estimates. */
export const USABLE_SHARE = 0.9;
/** The preview's decoder is on the device beside the DiT. */
const PREVIEW_SHARE = 0.3;
/** What is left to both if the whole DiT then fits. The estimates' error does not grow with the weights. */
const [MIN_RESERVED_BYTES, MIN_PREVIEW_SHARE] = [0.4e9, 0.035];
/** The share of a job's work that we spend on narrower bands, if that lets the DiT stay for the next job. */
const WORTH_KEEPING_THE_DIT = 0.02;

/** A DiT that runs on a server. */
const REMOTE_DIT: DitMemoryPlan = {
  layout: { rows: 1, headGroups: 1, residentLayers: 0 },
  bytes: 0,
  scratchBytes: 0,
  work: totalWork(),
  streamedBytes: 0,
};

/** What a job takes. */
export interface ResourceEstimate extends Times {
  /** The most that the job's workers hold at once. */
  bytes: number;
  notices: Notice[];
}

export interface MemoryPlan extends ResourceEstimate, FittedStages {
  latentShape: Shape;
  /** What the DiT may hold without crowding out a stage that runs beside it. */
  ditRoom: number;
  /** Whether the DiT has to make way for the decoder, and for the encoder. */
  releasesDit: boolean;
  releasesDitToEncode: boolean;
  /** What stays loaded for the next job, besides the DiT. */
  warm: WarmPlan;
  previewFrames: number;
}

/** Fits a stage beside the DiT if the narrower bands cost little, and otherwise in the DiT's place. */
function besideOrAlone<Stage extends { bytes: number }>(
  fitIn: (bytes: number) => Stage | undefined,
  workOf: (fit: Stage) => Flops,
  { room, ditBytes, ditWork }: { room: number; ditBytes: number; ditWork: Flops },
): { fit: Stage; isBeside: boolean } | undefined {
  const alone = fitIn(room);
  if (!alone) return undefined;
  const beside = alone.bytes + ditBytes <= room ? alone : fitIn(room - ditBytes);
  const isCheap =
    beside && flopsOf(workOf(beside)) - flopsOf(workOf(alone)) <= WORTH_KEEPING_THE_DIT * flopsOf(ditWork);
  return isCheap ? { fit: beside, isBeside: true } : { fit: alone, isBeside: false };
}

/** For a job that only copies its source's frames. */
export function fitCopy(plan: JobPlan, device: Device, limits: DeviceLimits, budget: number): ResourceEstimate {
  const { bytes, work } = fitInterpolator(kernelsOf(device), limits, plan, USABLE_SHARE * budget);
  return { bytes, notices: [], ...(limits.speed ? timeCopy(work, limits.speed.rates) : UNTIMED) };
}

/** `budget` is in bytes. A job that cannot be made to fit it is refused. */
export function planMemory(plan: JobPlan, device: Device, limits: DeviceLimits, budget: number): MemoryPlan {
  const usual = planWithin(plan, device, limits, { budget, room: USABLE_SHARE * budget, previewShare: PREVIEW_SHARE });
  const room = budget - MIN_RESERVED_BYTES;
  if (usual.dit.streamedBytes === 0 || room <= USABLE_SHARE * budget) return usual;
  const tight = planWithin(plan, device, limits, { budget, room, previewShare: MIN_PREVIEW_SHARE });
  return tight.notices.length === 0 ? tight : usual;
}

function planWithin(
  plan: JobPlan,
  device: Device,
  limits: DeviceLimits,
  { budget, room, previewShare }: Record<"budget" | "room" | "previewShare", number>,
): MemoryPlan {
  const { manifest, segmentShape: latentShape, passes, previewDecoder, encoder, size, timeline } = plan;
  const frames = timeline.segmentFrames;
  const kernels = kernelsOf(device);
  const refuse = (what: string, advice = ""): never => {
    const allowed = `${formatBytes(budget)} of memory, in buffers of at most ${formatBytes(limits.largestBuffer)}`;
    const job = `${frames} frames at ${size.width}×${size.height}`;
    throw new TabreelError(
      "out-of-memory",
      `${what} for ${job} does not fit ${allowed}. Allow more memory${advice}, or ask for less.`,
    );
  };

  const isHere = (stage: Stage): boolean => !runsRemotely(plan.remote, stage);
  /** For an encoder that takes its input whole. */
  const bytesOf = (stage: Stage, what: string, bytes: number, largestBuffer: number): number => {
    if (!isHere(stage)) return 0;
    return bytes > room || largestBuffer > limits.largestBuffer ? refuse(what) : bytes;
  };
  const { stage, perSegment, cost } = familyOf(manifest).context;
  const context = cost(kernels, plan);
  const clipLayer = clipLayerCost(kernels, plan);
  const clipBytes = clipLayer
    ? bytesOf("picture", "CLIP", clipLayer.weightBytes + clipLayer.pool.bytes, clipLayer.largestBuffer)
    : 0;
  const contextBytes = Math.max(
    bytesOf(stage, `the ${stage} encoder`, context.bytes, context.largestBuffer),
    clipBytes,
  );

  const job = {
    part: manifest.parts.dit,
    latentShape,
    prompts: passes,
    textRows: context.rows,
    ranks: plan.loras?.ranks,
    vaceBlocks: plan.vace?.config.layers.length,
    attentionRatio: plan.settings.attentionRatio,
    pinnedFrames: plan.pinnedFrames,
  };
  // A warm DiT is still there when the next job reads its text.
  const ditBeside = (other = 0): DitMemoryPlan | undefined =>
    isHere("denoise") ? fitDit(kernels, limits, job, room - Math.max(contextBytes, other)) : REMOTE_DIT;
  const wanted = previewDecoder && fitDecoder(kernels, limits, previewDecoder, latentShape, previewShare * room);
  const previewed = wanted && ditBeside(wanted.bytes);
  const [preview, dit] = previewed ? [wanted, previewed] : [undefined, ditBeside() ?? refuse("the DiT")];

  // The interpolator shares the decoder's worker.
  const interpolator = fitInterpolator(kernels, limits, plan, room);
  const space = { room, ditBytes: dit.bytes, ditWork: denoiseWork(dit.work, plan) };
  const tiny = (role: "decoder" | "encoder"): string =>
    plan[role]?.kind === "full" && manifest.parts[role === "decoder" ? "tinyDecoder" : "tinyEncoder"]
      ? `, choose the tiny ${role}`
      : "";
  const decoding =
    besideOrAlone(
      (bytes) => fitDecoder(kernels, limits, plan.decoder, latentShape, bytes),
      (fit) => decodeWork(fit, frames),
      { ...space, room: room - interpolator.bytes },
    ) ?? refuse(`the ${plan.decoder.kind} decoder`, tiny("decoder"));
  const decoderBytes = decoding.fit.bytes + interpolator.bytes;

  const encoding =
    encoder && isHere("encode")
      ? (besideOrAlone(
          (bytes) => fitEncoder(kernels, limits, encoder, latentShape, bytes),
          (fit) => encodeWork(fit, plan),
          space,
        ) ?? refuse(`the ${encoder.kind} encoder`, tiny("encoder")))
      : undefined;
  const encoderBytes = encoding?.fit.bytes ?? 0;
  // Starting workers again for each second of sound would cost a small model more time than its work does.
  const together = contextBytes + encoderBytes + Math.max(decoderBytes, preview?.bytes ?? 0);
  const keepsWorkers = perSegment && dit.bytes + together <= room;
  // The default budget is a guess at what a job may borrow. Only one that was given is held between jobs.
  const mayStayWarm =
    device.backend === "webgpu" &&
    budget > 1e9 * DEFAULT_MEMORY &&
    dit.streamedBytes === 0 &&
    decoding.isBeside &&
    encoding?.isBeside !== false;
  const warm = mayStayWarm
    ? planWarmWorkers(kernels, plan, room - dit.bytes, {
        decoder: Math.max(decoderBytes, preview?.bytes ?? 0),
        encodesText: stage === "text" && isHere(stage),
        encoders: keepsWorkers
          ? contextBytes + encoderBytes
          : Math.max(perSegment ? contextBytes : clipBytes, encoderBytes),
      })
    : COLD;
  const besideDit = Math.max(
    warm.bytes,
    keepsWorkers ? together : contextBytes,
    preview?.bytes ?? 0,
    decoding.isBeside ? decoderBytes : 0,
    encoding?.isBeside ? encoderBytes : 0,
  );

  const stages = { dit, encoder: encoding?.fit, decoder: decoding.fit, preview, keepsWorkers };
  const fitted = { ...stages, context, interpolationWork: interpolator.work };
  return {
    ...stages,
    latentShape,
    ditRoom: room - besideDit - (warm.text?.spareBytes ?? 0),
    warm,
    releasesDit: !decoding.isBeside,
    releasesDitToEncode: encoding?.isBeside === false,
    bytes: Math.max(dit.bytes + besideDit, decoderBytes, encoderBytes),
    ...(limits.speed ? timeJob(kernels, plan, fitted, limits.speed.rates) : { ...UNTIMED, previewFrames: 1 }),
    notices: [...noticesFor(dit, previewDecoder !== undefined && !preview, formatBytes(budget))],
  };
}

function* noticesFor({ streamedBytes }: DitMemoryPlan, dropsPreviews: boolean, budget: string): Generator<Notice> {
  if (streamedBytes > 0) {
    const message = `To stay within ${budget}, ${formatBytes(streamedBytes)} of the DiT is read again for each pass.`;
    yield { code: "streaming", message };
  }
  if (dropsPreviews) yield { code: "no-previews", message: `Previews are off, as they do not fit in ${budget}.` };
}
