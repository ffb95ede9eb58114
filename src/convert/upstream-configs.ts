/** Turns Diffusers' and Transformers' config files into ours. A setting that would change the result is refused. */
import * as v from "valibot";
import { SamplerConfig } from "../engine/sampling/config";
import {
  ClipConfig,
  DitConfig,
  FRAMES_PER_LATENT,
  FullDecoderConfig,
  FullEncoderConfig,
  TextConfig,
  VaceConfig,
  type LatentStatistics,
} from "../models/configs";

const WAN_TEXT_LENGTH = 512;
/** As Pillow numbers its filters. */
const BICUBIC = 3;

/** May be absent, and otherwise has to be one of these. */
export function only(...values: unknown[]): v.GenericSchema {
  const allowed = values.map((value) => JSON.stringify(value));
  const rule = `must be ${allowed.join(" or ")}, as Tabreel runs no other`;
  return v.optional(v.custom((value) => allowed.includes(JSON.stringify(value)), rule));
}

export function translate<Upstream, Ours>(
  upstream: v.GenericSchema<unknown, Upstream>,
  ours: v.GenericSchema<unknown, Ours>,
  rename: (config: Upstream) => unknown,
): v.GenericSchema<unknown, Ours> {
  return v.pipe(upstream, v.transform(rename), ours);
}

export const UpstreamText = translate(
  v.object({
    model_type: only("umt5"),
    feed_forward_proj: only("gated-gelu"),
    vocab_size: v.number(),
    d_model: v.number(),
    d_ff: v.number(),
    d_kv: v.number(),
    num_heads: v.number(),
    num_layers: v.number(),
    relative_attention_num_buckets: v.optional(v.number(), 32),
    relative_attention_max_distance: v.optional(v.number(), 128),
    layer_norm_epsilon: v.optional(v.number(), 1e-6),
  }),
  TextConfig,
  (config) => ({
    vocabulary: config.vocab_size,
    dim: config.d_model,
    ffnDim: config.d_ff,
    heads: config.num_heads,
    headDim: config.d_kv,
    layers: config.num_layers,
    buckets: config.relative_attention_num_buckets,
    maxDistance: config.relative_attention_max_distance,
    eps: config.layer_norm_epsilon,
  }),
);

export const UpstreamDit = translate(
  v.pipe(
    v.object({
      _class_name: only("WanTransformer3DModel", "WanVACETransformer3DModel"),
      qk_norm: only("rms_norm_across_heads"),
      image_dim: v.nullish(v.number()),
      pos_embed_seq_len: only(null),
      in_channels: v.number(),
      out_channels: v.nullish(v.number()),
      patch_size: v.strictTuple([v.literal(1), v.number(), v.number()]),
      num_attention_heads: v.number(),
      attention_head_dim: v.number(),
      ffn_dim: v.number(),
      num_layers: v.number(),
      text_dim: v.number(),
      // Wan's own name for it. Diffusers has it in the pipeline's arguments.
      text_len: v.optional(v.number(), WAN_TEXT_LENGTH),
      freq_dim: v.number(),
      cross_attn_norm: v.optional(v.boolean(), true),
      eps: v.optional(v.number(), 1e-6),
    }),
    v.forward(
      v.check(
        ({ in_channels, out_channels, image_dim }) =>
          in_channels === (image_dim ? 2 * (out_channels ?? 0) + FRAMES_PER_LATENT : (out_channels ?? in_channels)),
        "must equal out_channels or, with an image_dim, be twice that and four more",
      ),
      ["in_channels"],
    ),
  ),
  DitConfig,
  (config) => ({
    channels: config.out_channels ?? config.in_channels,
    patch: config.patch_size.slice(1),
    heads: config.num_attention_heads,
    headDim: config.attention_head_dim,
    ffnDim: config.ffn_dim,
    layers: config.num_layers,
    textDim: config.text_dim,
    textLength: config.text_len,
    timeDim: config.freq_dim,
    crossAttentionNorm: config.cross_attn_norm,
    eps: config.eps,
  }),
);

/** What a transformer's config says of its other inputs. */
export const UpstreamConditioning = v.object({
  image_dim: v.nullish(v.number()),
  vace_layers: v.optional(VaceConfig.entries.layers),
});

export const UpstreamClip = v.object({
  image_size: v.optional(v.number(), 224),
  patch_size: v.optional(v.number(), 32),
  hidden_size: v.optional(v.number(), 768),
  intermediate_size: v.optional(v.number(), 3072),
  num_attention_heads: v.optional(v.number(), 12),
  num_hidden_layers: v.optional(v.number(), 12),
  hidden_act: v.optional(v.string(), "quick_gelu"),
  layer_norm_eps: v.optional(v.number(), 1e-5),
});

/** Reads an image processor's config, and joins it with that of its encoder. */
export function upstreamClipProcessor(clip: v.InferOutput<typeof UpstreamClip>): v.GenericSchema<unknown, ClipConfig> {
  const side = clip.image_size;
  return translate(
    v.object({
      do_resize: only(true),
      do_rescale: only(true),
      do_normalize: only(true),
      resample: only(BICUBIC),
      size: only(side, { shortest_edge: side }, { height: side, width: side }),
      image_mean: v.array(v.number()),
      image_std: v.array(v.number()),
    }),
    ClipConfig,
    ({ size, image_mean, image_std }) => ({
      side,
      patch: clip.patch_size,
      dim: clip.hidden_size,
      ffnDim: clip.intermediate_size,
      heads: clip.num_attention_heads,
      layers: clip.num_hidden_layers - 1,
      activation: clip.hidden_act,
      eps: clip.layer_norm_eps,
      crops: !v.is(v.object({ height: v.number() }), size),
      mean: image_mean,
      std: image_std,
    }),
  );
}

const statisticsFields = { latents_mean: v.array(v.number()), latents_std: v.array(v.number()) };

export const UpstreamStatistics = v.pipe(
  v.object(statisticsFields),
  v.transform((config): LatentStatistics => ({ mean: config.latents_mean, std: config.latents_std })),
);

const vaeFields = {
  ...statisticsFields,
  z_dim: v.number(),
  base_dim: v.number(),
  decoder_base_dim: v.nullish(v.number()),
  dim_mult: v.array(v.number()),
  num_res_blocks: v.number(),
  temperal_downsample: v.array(v.boolean()),
};

/** Wan 2.1's, or Wan 2.2's. */
const VaeFile = v.variant("is_residual", [
  v.object({ ...vaeFields, is_residual: v.optional(v.literal(false)), patch_size: only(null), out_channels: only(3) }),
  v.object({
    ...vaeFields,
    is_residual: v.literal(true),
    patch_size: v.literal(2, "must be 2 in a residual VAE, as Tabreel runs no other"),
    out_channels: only(12),
    temperal_downsample: v.pipe(
      vaeFields.temperal_downsample,
      v.check(([first]) => !first, "must start with false in a residual VAE, as Tabreel runs no other"),
    ),
  }),
]);

export const UpstreamVaeEncoder = translate(VaeFile, FullEncoderConfig, (config) => ({
  channels: config.z_dim,
  stemWidth: config.base_dim,
  widths: config.dim_mult.map((factor) => factor * config.base_dim),
  blocks: config.num_res_blocks,
  halvesTime: config.temperal_downsample,
  ...(config.is_residual && { patch: config.patch_size }),
  statistics: { mean: config.latents_mean, std: config.latents_std },
}));

export const UpstreamVae = translate(VaeFile, FullDecoderConfig, (config) => ({
  channels: config.z_dim,
  widths: config.dim_mult.map((factor) => factor * (config.decoder_base_dim ?? config.base_dim)).reverse(),
  blocks: config.num_res_blocks + 1,
  doublesTime: config.temperal_downsample.toReversed(),
  ...(config.is_residual && { patch: config.patch_size }),
  statistics: { mean: config.latents_mean, std: config.latents_std },
}));

const plainSchedule = {
  num_train_timesteps: only(1000),
  shift_terminal: only(null),
  use_dynamic_shifting: only(false),
  use_karras_sigmas: only(false),
  use_exponential_sigmas: only(false),
  use_beta_sigmas: only(false),
};

export const UpstreamScheduler = translate(
  v.variant("_class_name", [
    v.object({
      _class_name: v.literal("UniPCMultistepScheduler"),
      ...plainSchedule,
      use_flow_sigmas: v.literal(true),
      prediction_type: v.literal("flow_prediction"),
      predict_x0: only(true),
      thresholding: only(false),
      lower_order_final: only(true),
      final_sigmas_type: only("zero"),
      disable_corrector: only([]),
      solver_p: only(null),
      flow_shift: v.optional(v.number(), 1),
      solver_order: v.optional(v.number(), 2),
      solver_type: only("bh2"),
    }),
    v.object({
      _class_name: v.literal("FlowMatchEulerDiscreteScheduler"),
      ...plainSchedule,
      invert_sigmas: only(false),
      stochastic_sampling: only(false),
      shift: v.optional(v.number(), 1),
    }),
  ]),
  SamplerConfig,
  (config) =>
    config._class_name === "UniPCMultistepScheduler"
      ? { kind: "unipc", shift: config.flow_shift, order: config.solver_order }
      : { kind: "euler", shift: config.shift, spacing: "diffusers" },
);
