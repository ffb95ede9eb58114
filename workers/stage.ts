/**
 * The one worker entry. An instance serves one role, on one device, with one set of weights.
 * It cleans up after success only: after a failure or a cancel, the client ends it.
 */
import { expose, transfer } from "comlink";
import { timePasses } from "../src/bench/time-passes";
import { toOutcome, type Outcome } from "../src/core/errors";
import type { Device, Runtime } from "../src/core/runtime";
import type { Picture } from "../src/core/tensor";
import { chooseVideoFormat, encodeMp4 } from "../src/media/mp4";
import { encodePngs } from "../src/media/png";
import { loadOrt } from "../src/runtime/load-ort";
import { openRuntime } from "../src/runtime/ort-runtime";
import { findWrongKernel } from "../src/runtime/self-test";
import { tune } from "../src/runtime/tune";
import { Decoder, toPicture } from "../src/stages/decode";
import { denoise } from "../src/stages/denoise";
import { Dit } from "../src/stages/dit";
import { layerNorms } from "../src/stages/dit-weights";
import { encodeText } from "../src/stages/encode-text";
import type { DecodeInput, OnProgress, Site, StageWorkerApi, WorkerNews } from "../src/stages/types";
import type { ReadBlob } from "../src/stages/weights";
import { holdForLife } from "../src/storage/locks";
import { openSpool } from "../src/storage/spools";
import { blobReader, WeightStore } from "../src/storage/weight-store";

let runtime: Runtime | undefined;
let dit: Dit | undefined;
let decoder: Decoder | undefined;

function tell(news: WorkerNews): void {
  postMessage(news);
}

async function runtimeOn(device: Device): Promise<Runtime> {
  return (runtime ??= await openRuntime(await loadOrt(device.backend), device, (gpuBytes) => tell({ gpuBytes })));
}

/** The device under test, and the CPU to compare it with. */
async function withReference(device: Device): Promise<[Runtime, Runtime]> {
  return [await runtimeOn(device), await openRuntime(await loadOrt(device.backend), { backend: "wasm" })];
}

async function readerAt({ pack, useStore }: Omit<Site, "device">): Promise<ReadBlob> {
  return blobReader(pack, useStore ? await WeightStore.open() : undefined);
}

async function enter(site: Site): Promise<[Runtime, ReadBlob]> {
  return [await runtimeOn(site.device), await readerAt(site)];
}

/** Hands a result's buffer to the page, in place of a copy. */
function handOver<T>(outcome: Outcome<T>, bufferOf: (value: T) => ArrayBuffer): Outcome<T> {
  return transfer(outcome, "value" in outcome ? [bufferOf(outcome.value)] : []);
}

async function* pictures(site: Site, input: DecodeInput, onProgress?: OnProgress): AsyncGenerator<Picture, void> {
  decoder ??= await Decoder.load(...(await enter(site)), input.decoder, input.latents.shape, input.bands);
  const options = { openSpool: () => openSpool(site.spoolFolder), onProgress };
  for await (const frame of decoder.frames(input.latents, input.frames, options)) yield toPicture(frame, input.size);
}

const api: StageWorkerApi = {
  findWrongKernel: (device) => toOutcome(async () => findWrongKernel(...(await withReference(device)))),

  tune: (device) => toOutcome(async () => tune(device, ...(await withReference(device)))),

  timePasses: (device, input) => toOutcome(async () => Array.fromAsync(timePasses(await runtimeOn(device), input))),

  encodeText: (site, input, onProgress) => toOutcome(async () => encodeText(...(await enter(site)), input, onProgress)),

  async denoise(site, input, onProgress, onStep) {
    const outcome = await toOutcome(async () => {
      dit ??= await Dit.load(...(await enter(site)), input.dit, onProgress, input.layout?.residentLayers);
      return denoise(dit, input, onProgress, onStep);
    });
    return handOver(outcome, ({ data }) => data.buffer);
  },

  preview: (site, input) =>
    toOutcome(async () => {
      const { width, height } = input.size;
      const pixels = new Uint8ClampedArray(4 * width * height * input.frames);
      let index = 0;
      for await (const picture of pictures(site, input)) pixels.set(picture.pixels, index++ * picture.pixels.length);
      return { width, height: height * input.frames, pixels };
    }).then((outcome) => handOver(outcome, ({ pixels }) => pixels.buffer)),

  weightNorms: (site, dit) => toOutcome(async () => layerNorms(await readerAt(site), dit)),

  render: (site, input, onProgress) =>
    toOutcome(async () => {
      const frames = pictures(site, input, onProgress);
      const spool = await openSpool(site.spoolFolder);
      if (input.format === "png") return { files: await encodePngs(frames, spool), notices: [] };
      const format = await chooseVideoFormat(input.size, input.fps);
      const message = "This browser cannot write H.264, so the MP4 holds VP9, which some players cannot open.";
      return {
        files: [await encodeMp4(frames, format, { frames: input.frames, spool })],
        notices: format.codec === "avc" ? [] : [{ code: "codec", message }],
      };
    }),
};

const lifeLock = `tabreel-worker/${crypto.randomUUID()}`;
holdForLife(lifeLock).then(
  () => tell({ lifeLock }),
  () => undefined,
);
expose(api);
