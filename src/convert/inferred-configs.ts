/** Some checkpoints come with no config, but their tensors give their shape away. */
import { sizeOf, type Shape } from "../core/tensor";
import { validate } from "../core/validate";
import { DitConfig, RifeConfig, TextConfig, TinyDecoderConfig, type LatentStatistics } from "../models/configs";
import type { Checkpoint } from "./formats/checkpoint";
import { refuseCheckpoint } from "./source";

/** No shape shows how a width divides into heads. Every published Wan has this. */
const WAN_HEAD_DIM = 128;

/** The tensors whose names match, in the order of the number that the pattern captures. */
function numbered(checkpoint: Checkpoint, pattern: RegExp): { place: number; shape: Shape }[] {
  return [...checkpoint]
    .map(([name, { shape }]) => ({ place: Number(pattern.exec(name)?.[1]), shape }))
    .filter(({ place }) => !Number.isNaN(place))
    .sort((a, b) => a.place - b.place);
}

export function inferTinyConfig(
  checkpoint: Checkpoint,
  half: "encoder" | "decoder",
  statistics: LatentStatistics | undefined,
): TinyDecoderConfig {
  const convolutions = numbered(checkpoint, new RegExp(String.raw`^${half}\.(\d+)\.weight$`));
  const ends = [convolutions.at(0)?.shape[1], convolutions.at(-1)?.shape[0]];
  const [channels, colours] = half === "decoder" ? ends : ends.reverse();
  const config = {
    channels,
    ...(colours === 3 * 2 ** 2 && { patch: 2 }),
    widths: convolutions.slice(0, -1).map(({ shape }) => shape[0]),
    // Five modules that are not blocks come before the decoder's second convolution, and before the encoder's third.
    blocks: (convolutions.at(half === "decoder" ? 1 : 2)?.place ?? 0) - 5,
    statistics,
  };
  return validate(TinyDecoderConfig, config, "invalid-checkpoint", "the tiny autoencoder is not a TAEHV");
}

export function readsClip(tensors: Checkpoint): boolean {
  return tensors.has("condition_embedder.image_embedder.norm1.weight");
}

/** The latent channels that a DiT with Wan's 2×2 patches makes. */
export function channelsOf(tensors: Checkpoint): number | undefined {
  const outputs = tensors.get("proj_out.weight")?.shape[0];
  return outputs && outputs / 4;
}

/** `tensors` have Diffusers' names, and `source` names them in errors. What their shapes do not show comes from `base`. */
export function inferDitConfig(
  tensors: Checkpoint,
  source: string,
  base: Pick<DitConfig, "patch" | "textLength" | "eps" | "image" | "tokenTimesteps">,
): DitConfig {
  const refuse = (problem: string): never => refuseCheckpoint(`${source} ${problem}.`);
  const shapeOf = (name: string): Shape =>
    tensors.get(name)?.shape ?? refuse(`is not a whole Wan DiT: it has no tensor ${name}`);
  const [dim] = shapeOf("patch_embedding.weight");
  if (dim % WAN_HEAD_DIM) refuse(`is ${dim} wide, which does not divide into heads of ${WAN_HEAD_DIM}`);
  const image = readsClip(tensors)
    ? (base.image ?? refuse("is a picture-to-video DiT, so its base must have CLIP, as wan-1.3b-i2v does"))
    : undefined;
  const config = {
    channels: shapeOf("proj_out.weight")[0] / sizeOf(base.patch),
    patch: base.patch,
    heads: dim / WAN_HEAD_DIM,
    headDim: WAN_HEAD_DIM,
    ffnDim: shapeOf("blocks.0.ffn.net.0.proj.weight")[0],
    layers: (numbered(tensors, /^blocks\.(\d+)\./).at(-1)?.place ?? 0) + 1,
    textDim: shapeOf("condition_embedder.text_embedder.linear_1.weight")[1],
    textLength: base.textLength,
    timeDim: shapeOf("condition_embedder.time_embedder.linear_1.weight")[1],
    crossAttentionNorm: tensors.has("blocks.0.norm2.weight"),
    eps: base.eps,
    ...(image && { image }),
    ...(base.tokenTimesteps && { tokenTimesteps: true }),
    ...(numbered(tensors, /^blocks\.(\d+)\.attn1\.proj_l\./).length > 0 && { sparse: true }),
  };
  return validate(DitConfig, config, "invalid-checkpoint", `${source} is not a Wan DiT`);
}

/** The same for a text encoder, under Transformers' names. */
export function inferTextConfig(tensors: Checkpoint, source: string, { maxDistance, eps }: TextConfig): TextConfig {
  const shapeOf = (name: string): Shape =>
    tensors.get(name)?.shape ?? refuseCheckpoint(`${source} is not a whole UMT5 encoder: it has no tensor ${name}.`);
  const [vocabulary, dim] = shapeOf("shared.weight");
  const [buckets, heads] = shapeOf("encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight");
  const config = {
    vocabulary,
    dim,
    ffnDim: shapeOf("encoder.block.0.layer.1.DenseReluDense.wi_0.weight")[0],
    heads,
    headDim: shapeOf("encoder.block.0.layer.0.SelfAttention.q.weight")[0] / heads,
    layers: (numbered(tensors, /^encoder\.block\.(\d+)\./).at(-1)?.place ?? 0) + 1,
    buckets,
    maxDistance,
    eps,
  };
  return validate(TextConfig, config, "invalid-checkpoint", `${source} is not a UMT5 encoder`);
}

export function inferRifeConfig(checkpoint: Checkpoint): RifeConfig {
  const config = {
    widths: numbered(checkpoint, /^(?:module\.)?block(\d)\.conv0\.1\.0\.weight$/).map(({ shape }) => shape[0]),
    features: [...checkpoint.keys()].some((name) => /^(module\.)?encode\./.test(name)),
  };
  return validate(RifeConfig, config, "invalid-checkpoint", "this is not a checkpoint of RIFE 4.6, 4.25 or 4.26");
}
