import { HEARD_RATE, HEARD_SECONDS, type AudioConfig } from "../core/configs";
import type { Part } from "../core/manifest";
import { disposeAll, inTurn, type Bindings, type Program, type Runtime } from "../core/runtime";
import { assertFinite, range, type Tensor } from "../core/tensor";
import { adapterGraph, adapterInputs } from "../models/audio-adapter";
import { audioGraphs, audioLayerPrefix } from "../models/wav2vec2";
import type { ListenInput, OnProgress } from "./types";
import { Weights, type ReadBlob } from "./weights";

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
  const [stem, layer] = await inTurn([graphs.stem, graphs.layer], (graph) => runtime.compile(graph.encode()));
  const stemWeights = await weights.bind(runtime, graphs.stem);
  const layers = await inTurn(range(part.config.layers), (index) =>
    weights.bind(runtime, graphs.layer, audioLayerPrefix(index)),
  );
  return async (window, onProgress) => {
    let x = runtime.upload(window);
    const advance = async (program: Program, bound: Bindings): Promise<void> => {
      const { y } = await program.run({ ...bound, x });
      x.dispose();
      x = y;
    };
    await advance(stem, stemWeights);
    const outputs = await inTurn(layers, async (bound, index) => {
      await advance(layer, bound);
      await onProgress?.("running", index + 1, layers.length);
      return x.read();
    });
    x.dispose();
    return outputs;
  };
}

/** Takes a window of sound that ends with a segment, and gives the tokens of all that segment's latent frames. */
export type Listener = (window: Tensor, onProgress?: OnProgress) => Promise<Tensor>;

export async function loadListener(
  runtime: Runtime,
  readBlob: ReadBlob,
  { audio, adapter, fps, latentFrames }: Omit<ListenInput, "pcm" | "end">,
): Promise<Listener> {
  const lengths = { samples: HEARD_SECONDS * HEARD_RATE, frames: HEARD_SECONDS * fps };
  const encode = await loadAudioEncoder(runtime, readBlob, audio, lengths);
  const graph = adapterGraph({ kernels: runtime.kernels, bits: adapter.bits }, adapter.config, latentFrames);
  const program = await runtime.compile(graph.encode());
  const weights = await new Weights(adapter, readBlob).bind(runtime, graph);
  return async (window, onProgress) => {
    const { first, later } = adapterInputs(await encode(window, onProgress), latentFrames);
    // A ReLU would swallow a NaN.
    assertFinite(later.data, "the audio encoder's output");
    const inputs = { first: runtime.upload(first), later: runtime.upload(later) };
    const outputs = await program.run({ ...weights, ...inputs });
    const tokens = await outputs.tokens.read();
    disposeAll(inputs, outputs);
    assertFinite(tokens.data, "the audio adapter's output");
    return tokens;
  };
}
