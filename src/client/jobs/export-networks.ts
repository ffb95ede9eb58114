/** The helper models of an export: which it needs, and where they run. */
import { logged } from "../../core/debug-log";
import { TabreelError, toTabreelError } from "../../core/errors";
import type { Notice } from "../../core/events";
import { kernelsOf } from "../../engine/device";
import type { ExportPlan } from "../../media/film/plan";
import type { AuxiliaryPack } from "../../models/manifest";
import { fitUpscaler } from "../../models/upscaler/memory";
import { USABLE_SHARE } from "../../pipeline/memory";
import { fitInterpolator } from "../../pipeline/memory/interpolator";
import { lacksFrames, type PlannedExport } from "../../pipeline/plan/export";
import type { ExportInput } from "../../pipeline/stages";
import { shotError, type ExportOptions } from "../../request/film/schema";
import { DEFAULT_MEMORY, type OptionValues } from "../../request/schema";
import type { Helper } from "../../storage/model-store";
import { chooseDevice, type ChosenDevice } from "../choose-device";
import type { JobContext } from "../job";

export type ExportDevice = OptionValues<"backend" | "memory">;

export interface Networks {
  interpolator?: Helper<"interpolator"> | undefined;
  upscaler?: Helper<"upscaler"> | undefined;
}

function repeatsFrames(fps: number, reason: string): Notice {
  return { code: "repeated-frames", message: `Frames are repeated to reach ${fps} fps, as ${reason}.` };
}

async function findInterpolator(
  { plan, notices }: PlannedExport,
  { interpolate }: ExportOptions,
  { modelStore, signal }: JobContext,
): Promise<Networks["interpolator"]> {
  if (interpolate === false || !plan.shots.some((shot) => lacksFrames(shot, plan.fps))) return undefined;
  const lookup = modelStore.helper("interpolator", signal);
  const interpolator = await (interpolate ? lookup : lookup.catch(logged("Looking for RIFE")));
  signal.throwIfAborted();
  if (interpolator) return interpolator;
  const advice = "Run: tabreel pull rife, where the models are served.";
  if (interpolate) throw new TabreelError("model-not-found", `interpolate needs RIFE. ${advice}`);
  notices.push(repeatsFrames(plan.fps, "RIFE, which makes motion smoother, is not installed"));
  return undefined;
}

async function findUpscaler({ modelStore, signal }: JobContext): Promise<Helper<"upscaler">> {
  const upscaler = await modelStore.helper("upscaler", signal);
  if (upscaler) return upscaler;
  const advice = "Run: tabreel pull upscaler, or install it in the browser.";
  throw new TabreelError("model-not-found", `upscaling needs the upscaler, which is not installed. ${advice}`);
}

/** Downloads no weights. It adds to the notices. */
export async function findNetworks(
  planned: PlannedExport,
  options: ExportOptions,
  context: JobContext,
): Promise<Networks> {
  return {
    upscaler: options.upscale ? await findUpscaler(context) : undefined,
    interpolator: await findInterpolator(planned, options, context),
  };
}

/** One size of tile serves every shot, so it is fitted to the largest. */
async function loadUpscaler(
  { shots }: ExportPlan,
  { id, manifest }: Helper<"upscaler">,
  { limits, ...device }: ChosenDevice,
  room: number,
  context: JobContext,
): Promise<NonNullable<ExportInput["upscaler"]> & { bytes: number }> {
  const part = manifest.parts.upscaler;
  const largest = (side: "width" | "height"): number => Math.max(...shots.map(({ facts }) => facts[side]));
  const frame = { width: largest("width"), height: largest("height") };
  const fit = fitUpscaler(kernelsOf(device), limits, part.config, frame, room);
  await context.modelStore.ensureHelper({ id, manifest }, context);
  return { config: { ...context.modelStore.locationOf(id), device }, part, ...fit };
}

/** RIFE stays loaded for each size of frame. Unless it was asked for, a shot that it has no room for repeats frames. */
function withInterpolation(
  plan: ExportPlan,
  { parts: { interpolator } }: AuxiliaryPack,
  { limits, ...device }: ChosenDevice,
  budget: number,
  tooLarge: (index: number, error: unknown) => void,
): ExportPlan {
  const loaded = new Set<string>();
  let room = budget;
  const shots = plan.shots.map((shot, index) => {
    if (!lacksFrames(shot, plan.fps)) return shot;
    const size = `${shot.facts.width}x${shot.facts.height}`;
    try {
      const job = { interpolator, size: shot.facts, shownFrames: 1 };
      if (!loaded.has(size)) room -= fitInterpolator(kernelsOf(device), limits, job, room).bytes;
      loaded.add(size);
      return { ...shot, interpolates: true };
    } catch (error) {
      tooLarge(index, error);
      return shot;
    }
  });
  return { ...plan, shots };
}

/** Downloads the networks, and chooses their device. The caller holds the job lock. */
export async function loadNetworks(
  plan: ExportPlan,
  networks: Networks,
  { interpolate }: ExportOptions,
  context: JobContext & { device: ExportDevice },
): Promise<Omit<ExportInput, "tempFolder">> {
  const { modelStore, workers, signal, emit } = context;
  const { backend = "auto", memory = DEFAULT_MEMORY } = context.device;
  const chosen = await chooseDevice({ backend, kernels: "onnxruntime" }, signal, emit);
  const { limits, ...device } = chosen;
  // The budget is the export's alone, so no model stays warm beside it.
  workers.terminate();
  const budget = USABLE_SHARE * 1e9 * memory;
  const upscaler = networks.upscaler && (await loadUpscaler(plan, networks.upscaler, chosen, budget, context));
  if (!networks.interpolator) return { plan, upscaler };
  const { id, manifest } = networks.interpolator;
  await modelStore.ensureHelper({ id, manifest }, context);
  return {
    plan: withInterpolation(plan, manifest, chosen, budget - (upscaler?.bytes ?? 0), (index, error) => {
      if (interpolate || toTabreelError(error).code !== "out-of-memory") throw shotError(index, error);
      emit({ type: "notice", ...repeatsFrames(plan.fps, `shot ${index + 1} is too large for RIFE on this device`) });
    }),
    interpolator: { config: { ...modelStore.locationOf(id), device }, part: manifest.parts.interpolator },
    upscaler,
  };
}
