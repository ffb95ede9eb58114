import { mapSeries } from "../../core/async";
import type { OnProgress } from "../../core/progress";
import { assertFinite, range, type Tensor } from "../../core/tensor";
import { applyLayer, disposeAll, evaluate, type Runtime } from "../../engine/runtime";
import type { Pcm } from "../../media/transform/pcm";
import { AUDIO_SAMPLE_RATE, AUDIO_WINDOW_SECONDS, type AdapterConfig, type AudioConfig } from "../configs";
import type { Part } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { adapterGraph, adapterInputs } from "./audio-adapter";
import { audioGraphs, audioLayerPrefix } from "./wav2vec2";

export interface AudioInput {
  audio: Part<AudioConfig>;
  adapter: Part<AdapterConfig>;
  fps: number;
  latentFrames: number;
  pcm: Pcm;
  /** Of the segment, in seconds. */
  end: number;
}

/** Takes `samples`, which is [count, 1], and gives each layer's output. */
export type AudioEncoder = (samples: Tensor, onProgress?: OnProgress) => Promise<Tensor[]>;

export async function loadAudioEncoder(
  runtime: Runtime,
  readBlob: ReadBlob,
  part: Part<AudioConfig>,
  { samples, frames }: { samples: number; frames: number },
): Promise<AudioEncoder> {
  const weights = new Weights(part, readBlob);
  const graphs = audioGraphs({ kernels: runtime.kernels }, part.config, samples, frames);
  const [stem, layer] = await mapSeries([graphs.stem, graphs.layer], (graph) => runtime.compile(graph));
  const stemWeights = await weights.bind(runtime, graphs.stem);
  const layers = await mapSeries(range(part.config.layers), (index) =>
    weights.bind(runtime, graphs.layer, audioLayerPrefix(index)),
  );
  return async (window, onProgress) => {
    const state = { x: runtime.upload(window) };
    await applyLayer(stem, stemWeights, state);
    const outputs = await mapSeries(layers, async (bound, index) => {
      await applyLayer(layer, bound, state);
      await onProgress?.("running", index + 1, layers.length);
      return state.x.read();
    });
    disposeAll(state);
    return outputs;
  };
}

/** Takes a window of sound that ends with a segment, and gives the tokens of all that segment's latent frames. */
export type AudioConditioner = (window: Tensor, onProgress?: OnProgress) => Promise<Tensor>;

export async function loadAudioConditioner(
  runtime: Runtime,
  readBlob: ReadBlob,
  { audio, adapter, fps, latentFrames }: Omit<AudioInput, "pcm" | "end">,
): Promise<AudioConditioner> {
  const lengths = { samples: AUDIO_WINDOW_SECONDS * AUDIO_SAMPLE_RATE, frames: AUDIO_WINDOW_SECONDS * fps };
  const encode = await loadAudioEncoder(runtime, readBlob, audio, lengths);
  const graph = adapterGraph({ kernels: runtime.kernels, bits: adapter.bits }, adapter.config, latentFrames);
  const adapt = await new Weights(adapter, readBlob).load(runtime, graph);
  return async (window, onProgress) => {
    const inputs = adapterInputs(await encode(window, onProgress), latentFrames);
    // A ReLU would swallow a NaN.
    assertFinite(inputs.later.data, "the audio encoder's output");
    const tokens = await evaluate(runtime, adapt, inputs);
    assertFinite(tokens.data, "the audio adapter's output");
    return tokens;
  };
}
