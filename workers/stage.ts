/**
 * The one worker entry. An instance serves one role, on one device, with one set of weights.
 * It cleans up after success only: after a failure or a cancel, the client ends it.
 */
import { expose, releaseProxy, transfer, type Remote } from "comlink";
import { mapSeries } from "../src/core/async";
import { readBytes, sha256 } from "../src/core/bytes";
import { logged, watchLog } from "../src/core/debug-log";
import { toOutcome, type Outcome } from "../src/core/errors";
import type { TempFile } from "../src/core/temp-file";
import type { Bytes, Picture, Tensor } from "../src/core/tensor";
import { type Device } from "../src/engine/device";
import { loadOrt, reuseOrtModule } from "../src/engine/ort/load";
import { openRuntime } from "../src/engine/ort/runtime";
import { type Bindings, type Runtime } from "../src/engine/runtime";
import { benchmarkKernels } from "../src/engine/tuning/kernel-benchmark";
import { findWrongKernel } from "../src/engine/tuning/self-test";
import { tune } from "../src/engine/tuning/tune";
import { hideCrashingAudioCodecs } from "../src/media/audio-codecs";
import { inspect, inspectSound, readPictures } from "../src/media/read";
import { decodeSound } from "../src/media/read/sound";
import { checkMask } from "../src/media/transform/check-mask";
import { firstFrame, knownFrames, readPicture, referenceFrame } from "../src/media/transform/segment-inputs";
import { joinMp4s } from "../src/media/write/join";
import { clipPixels, encodePicture } from "../src/models/clip/run";
import { windowBefore } from "../src/models/flashhead/audio-window";
import { loadAudioConditioner, type AudioConditioner } from "../src/models/flashhead/run";
import { enhance } from "../src/models/llama/enhance";
import { encodeText } from "../src/models/umt5/run";
import { encodedSize } from "../src/models/vae/build-encoder";
import { Encoder } from "../src/models/vae/encoder";
import { timePasses } from "../src/models/wan/benchmark";
import { encodeConditioning } from "../src/models/wan/conditioning";
import { denoise } from "../src/models/wan/denoise";
import { Dit } from "../src/models/wan/dit";
import { layerNorms } from "../src/models/wan/weights";
import type { ReadBlob } from "../src/models/weights";
import type { PictureInput, WorkerApi, WorkerConfig, WorkerMessage } from "../src/pipeline/stages";
import { holdForLife } from "../src/storage/locks";
import { openTempFile } from "../src/storage/temp-files";
import { blobReader, WeightStore } from "../src/storage/weight-store";
import { reportingAhead } from "./progress";
import { Renderer } from "./renderer";

let runtime: Promise<Runtime> | undefined;
let dit: Dit | undefined;
let encoder: Encoder | undefined;
let audioEncoder: AudioConditioner | undefined;
const textLayers: Bindings[] = [];
const renderer = new Renderer(openRuntimeAndWeights);

function tell(message: WorkerMessage): void {
  postMessage(message);
}

function runtimeOn(device: Device): Promise<Runtime> {
  return (runtime ??= loadOrt(device.backend, (ortModule) => tell({ ortModule })).then((ort) =>
    openRuntime(ort, device, (gpuBytes) => tell({ gpuBytes })),
  ));
}

/** The device under test, and the CPU to compare it with. */
async function withReference(device: Device): Promise<[Runtime, Runtime]> {
  return [await runtimeOn(device), await openRuntime(await loadOrt(device.backend), { backend: "wasm" })];
}

async function readerAt({ pack, useStore }: Omit<WorkerConfig, "device">): Promise<ReadBlob> {
  return blobReader(pack, useStore ? await WeightStore.open() : undefined);
}

async function openRuntimeAndWeights(config: WorkerConfig): Promise<[Runtime, ReadBlob]> {
  return [await runtimeOn(config.device), await readerAt(config)];
}

async function picturePixels({ clip, scene }: PictureInput): Promise<Tensor> {
  return clipPixels(clip.config, await firstFrame(scene, readPictures));
}

const api: WorkerApi = {
  reuseOrtModule,
  openDevice: (device) => runtimeOn(device).then(() => undefined),
  findWrongKernel: async (device) => findWrongKernel(...(await withReference(device))),
  tune: async (device) => tune(device, ...(await withReference(device))),
  timePasses: async (device, input) => Array.fromAsync(timePasses(await runtimeOn(device), input)),
  benchmarkKernels: async (device, tunings) => benchmarkKernels(await runtimeOn(device), tunings),
  weightNorms: async (config, dit) => layerNorms(await readerAt(config), dit),
  install: async (...inputs) => (await import("./installer")).install(...inputs),
  identifyCheckpoint: async (...inputs) => (await import("./installer")).identifyCheckpoint(...inputs),
  planImport: async (...inputs) => (await import("./installer")).planImport(...inputs),
  importCheckpoint: async (...inputs) => (await import("./installer")).importCheckpoint(...inputs),

  inspect,
  inspectSound,
  checkMask: (check) => checkMask(check, readPictures),
  hash: async (file) => sha256(await readBytes(file)),
  decodeSound: async (config, sound) => decodeSound(sound, await openTempFile(config.tempFolder)),
  soundWindow: (_, { pcm, end }) => windowBefore(pcm, end),
  picturePixels: (_, input) => picturePixels(input),

  async scenePixels(_, { scene, references }) {
    const bytesOf = ({ pixels }: Picture): Bytes => new Uint8Array(pixels.buffer);
    const shown = await mapSeries(references, async (media) =>
      referenceFrame(await readPicture(media, readPictures), scene.size),
    );
    return { frames: await Array.fromAsync(knownFrames(scene, readPictures), bytesOf), references: shown.map(bytesOf) };
  },

  enhance: async (config, ...rest) => enhance(...(await openRuntimeAndWeights(config)), ...rest),

  encodeText: (config, input, onProgress) =>
    reportingAhead(onProgress, async (report) =>
      encodeText(...(await openRuntimeAndWeights(config)), { residentLayers: 0, ...input }, report, textLayers),
    ),

  encodeAudio: (config, input, onProgress) =>
    reportingAhead(onProgress, async (report) => {
      audioEncoder ??= await loadAudioConditioner(...(await openRuntimeAndWeights(config)), input);
      return audioEncoder(await windowBefore(input.pcm, input.end), report);
    }),

  encodePicture: (config, input, onProgress) =>
    reportingAhead(onProgress, async (report) =>
      encodePicture(...(await openRuntimeAndWeights(config)), input.clip, await picturePixels(input), report),
    ),

  encode: (config, input, onProgress) =>
    reportingAhead(onProgress, async (report) => {
      const size = encodedSize(input.encoder, input.latentShape);
      encoder ??= await Encoder.load(...(await openRuntimeAndWeights(config)), input.encoder, size, input.bands);
      const files = { read: readPictures, openTempFile: () => openTempFile(config.tempFolder) };
      return encodeConditioning(encoder, input, files, report);
    }),

  async denoise(config, input, onProgress, onStep) {
    const { layout, vace, loras } = input;
    const [runtime, readBlob] = await openRuntimeAndWeights(config);
    const loaded = (dit ??= await Dit.load(
      runtime,
      readBlob,
      input.dit,
      onProgress,
      layout?.residentLayers,
      vace,
      loras,
    ));
    // A step's checkpoint and preview are made while the next step runs.
    return reportingAhead(onStep, (step) =>
      reportingAhead(onProgress, (report) => denoise(loaded, input, report, step)),
    );
  },

  preview: (config, input) => renderer.preview(config, input),
  render: (config, input, onProgress) => reportingAhead(onProgress, (report) => renderer.render(config, input, report)),
  copy: (config, input, onProgress) => reportingAhead(onProgress, (report) => renderer.copy(config, input, report)),

  exportFilm: (input, onProgress) =>
    reportingAhead(onProgress, async (report) =>
      (await import("./exporter")).exportFilm(input, openRuntimeAndWeights, report),
    ),

  async join(config, { parts, fps, sound, fragmented }) {
    const tempFile = (): Promise<TempFile> => openTempFile(config.tempFolder);
    return joinMp4s(parts, fps, sound, await tempFile(), { fragmented, openTempFile: tempFile });
  },
};

/** A failure goes back as data, because comlink drops an error's code. */
async function answer(method: keyof WorkerApi, inputs: unknown[]): Promise<Outcome<unknown>> {
  const outcome = await toOutcome(() => (api[method] as (...inputs: unknown[]) => Promise<unknown>)(...inputs));
  // Until they are released, a call's callbacks hold the page's copy of its input.
  for (const input of inputs) if (typeof input === "function") (input as Remote<() => void>)[releaseProxy]();
  if ("failure" in outcome) return outcome;
  if (method === "denoise") return transfer(outcome, [(outcome.value as Tensor).data.buffer]);
  return transfer(outcome, method === "preview" ? [(outcome.value as Picture).pixels.buffer] : []);
}

const lifeLock = `tabreel-worker/${crypto.randomUUID()}`;
holdForLife(lifeLock).then(() => tell({ lifeLock }), logged("The worker holds no lock"));
watchLog((log) => tell({ log }));
const methods = Object.keys(api) as (keyof WorkerApi)[];
hideCrashingAudioCodecs();
expose(Object.fromEntries(methods.map((method) => [method, (...inputs: unknown[]) => answer(method, inputs)])));
