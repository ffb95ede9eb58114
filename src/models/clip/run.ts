import { mapSeries } from "../../core/async";
import type { OnProgress } from "../../core/progress";
import { assertFinite, range, type Picture, type Tensor } from "../../core/tensor";
import { applyLayer, disposeAll, type Runtime } from "../../engine/runtime";
import { resample } from "../../media/transform/resample";
import type { ClipConfig } from "../configs";
import type { Part } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { clipGraphs, clipLayerPrefix } from "./graph";

/** [side, side, 3], as Transformers' image processor makes it. */
export function clipPixels({ side, crops, mean, std }: ClipConfig, picture: Picture): Tensor {
  const short = Math.min(picture.width, picture.height);
  const [width, height] = [picture.width, picture.height].map((length) =>
    crops ? Math.floor((length * side) / short) : side,
  );
  const window = { left: (width - side) >> 1, top: (height - side) >> 1, width: side, height: side };
  const { pixels } = resample(picture, { width, height }, window);
  const data = new Float32Array(3 * side * side).map(
    (_, i) => (pixels[4 * Math.floor(i / 3) + (i % 3)] / 255 - mean[i % 3]) / std[i % 3],
  );
  return { shape: [side, side, 3], data };
}

/** CLIP's tokens for what `clipPixels` gave. It holds one layer's weights at a time. */
export async function encodePicture(
  runtime: Runtime,
  readBlob: ReadBlob,
  part: Part<ClipConfig>,
  pixels: Tensor,
  onProgress: OnProgress,
): Promise<Tensor> {
  const { config, bits } = part;
  const weights = new Weights(part, readBlob);
  const { stem, layer } = clipGraphs({ kernels: runtime.kernels, bits }, config);
  const programs = await mapSeries([stem, layer], (graph) => runtime.compile(graph));
  const stemWeights = await weights.bind(runtime, stem);
  const state = { x: runtime.upload(pixels) };
  await applyLayer(programs[0], stemWeights, state);
  disposeAll(stemWeights);
  let done = 0;
  for await (const bound of weights.stream(runtime, [layer], range(config.layers).map(clipLayerPrefix))) {
    await applyLayer(programs[1], bound, state);
    await onProgress("running", ++done, config.layers);
  }
  const tokens = await state.x.read();
  disposeAll(state);
  await mapSeries(programs, (program) => program.dispose());
  assertFinite(tokens.data, "CLIP's output");
  return tokens;
}
