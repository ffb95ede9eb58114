/** What a LoRA's safetensors file holds, in any of the dialects that Wan LoRAs are published in. */
import * as v from "valibot";
import { formatBytes, readBytes } from "../../../core/bytes";
import { TabreelError } from "../../../core/errors";
import { decodeFloats, FLOAT_BYTES } from "../../../core/floats";
import { decodeFp8, FP8_SCALE, isFp8 } from "../../../core/fp8";
import { SAFETENSORS_FLOATS, SafetensorsHeader } from "../../../core/safetensors";
import { sizeOf, type Floats, type Shape } from "../../../core/tensor";
import { parseJson, quote, validate } from "../../../core/validate";
import { LIMITS } from "../../../request/inputs";
import { parseKey, type Role } from "./keys";

const MAX_HEADER_BYTES = 2 ** 24;
/** LoHa, LoKr and DoRA are no sum of a product, so leaving their tensors out would give a wrong picture. */
const OTHER_METHODS = /\.(hada_|lokr_|dora_scale|lora_magnitude_vector|lora_mid)/;

/** An alpha may be any kind of number. */
const SCALARS: Record<string, ((view: DataView) => number) | undefined> = {
  F64: (view) => view.getFloat64(0, true),
  I64: (view) => Number(view.getBigInt64(0, true)),
  I32: (view) => view.getInt32(0, true),
};

type Header = v.InferOutput<typeof SafetensorsHeader>;
type Entry = v.InferOutput<typeof SafetensorsHeader.rest>;

export interface LoraTensor {
  /** Its name in the file. */
  key: string;
  shape: Shape;
  read(): Promise<Floats>;
}

/** By the name of the module, as the DiT has it. */
export type LoraModules = Map<string, Partial<Record<Role, LoraTensor>>>;

export interface LoraFile {
  modules: LoraModules;
  /** What a module's product is multiplied by. */
  scaleOf(module: string, rank: number): Promise<number>;
}

export function refuse(name: string, problem: string): never {
  throw new TabreelError("invalid-request", `the LoRA ${quote(name)} ${problem}.`);
}

/** Diffusers keeps PEFT's config in the header, in place of a tensor for each alpha. */
const PeftMetadata = v.object({
  lora_adapter_metadata: v.pipe(
    v.string(),
    v.parseJson(),
    v.record(v.string(), v.unknown()),
    v.transform((config) =>
      Object.fromEntries(Object.entries(config).map(([key, it]) => [key.replace(/^transformer\./, ""), it])),
    ),
    v.object({
      lora_alpha: v.number(),
      alpha_pattern: v.nullish(v.record(v.string(), v.number()), {}),
      use_rslora: v.nullish(v.boolean(), false),
    }),
  ),
});

/** `origin` is where the tensors' offsets count from. */
async function readHeader(file: Blob, name: string): Promise<{ header: Header; origin: number }> {
  const start = await readBytes(file.slice(0, 9));
  if (String.fromCharCode(start[8]) !== "{") refuse(name, "is not a safetensors file");
  const origin = 8 + Number(new DataView(start.buffer).getBigUint64(0, true));
  if (origin > Math.min(file.size, MAX_HEADER_BYTES)) refuse(name, "is damaged or incomplete");
  if (file.size > LIMITS.loraBytes)
    refuse(name, `is ${formatBytes(file.size)}, and one can be ${formatBytes(LIMITS.loraBytes)}`);
  const source = `the LoRA ${quote(name)}`;
  const json = parseJson(new TextDecoder().decode(await readBytes(file.slice(8, origin))), "invalid-request", source);
  return { header: validate(SafetensorsHeader, json, "invalid-request", source), origin };
}

/** `data` is the file after its header. */
function tensorOf(
  data: Blob,
  name: string,
  key: string,
  { dtype, shape, data_offsets: [from, to] }: Entry,
): LoraTensor {
  const type = SAFETENSORS_FLOATS.get(dtype);
  const scalar = key.endsWith(".alpha") ? SCALARS[dtype] : undefined;
  if (!type && !scalar) refuse(name, `holds ${quote(dtype)} values. Save it as fp16, bf16, fp32 or fp8`);
  if (type && to - from !== (isFp8(type) ? 1 : FLOAT_BYTES[type]) * sizeOf(shape))
    refuse(name, "is damaged or incomplete");
  async function read(): Promise<Floats> {
    const bytes = await readBytes(data.slice(from, to));
    if (!type) return Float32Array.of(scalar?.(new DataView(bytes.buffer)) ?? NaN);
    return isFp8(type) ? decodeFp8(type, bytes) : decodeFloats(type, bytes);
  }
  return { key, shape, read };
}

function scaled(tensor: LoraTensor, scale: LoraTensor, name: string): LoraTensor {
  const count = sizeOf(scale.shape);
  if (count !== 1 && !(count === tensor.shape[0] && count === scale.shape[0]))
    refuse(name, `has neither one scale nor one for each row in ${quote(scale.key)}`);
  async function read(): Promise<Floats> {
    const [values, scales] = await Promise.all([tensor.read(), scale.read()]);
    return values.map((value, index) => value * scales[Math.floor((index * count) / values.length)]);
  }
  return { ...tensor, read };
}

function modulesOf(data: Blob, name: string, entries: Map<string, Entry>): LoraModules {
  const scales = new Map(
    [...entries].filter(([key]) => FP8_SCALE.test(key)).map((scale) => [scale[0].replace(FP8_SCALE, ".weight"), scale]),
  );
  const modules: LoraModules = new Map();
  for (const [key, entry] of entries) {
    if (OTHER_METHODS.test(key)) refuse(name, "is a LoHa, LoKr or DoRA, and Tabreel applies only plain LoRAs");
    if (entry.data_offsets[1] > data.size) refuse(name, "is damaged or incomplete");
    const { module, role } = parseKey(key);
    if (!role) continue;
    const tensor = tensorOf(data, name, key, entry);
    const scale = scales.get(key);
    const whole = scale ? scaled(tensor, tensorOf(data, name, ...scale), name) : tensor;
    modules.set(module, { ...modules.get(module), [role]: whole });
  }
  if (modules.size === 0) {
    const first = [...entries.keys()].at(0);
    refuse(name, `holds no LoRA weights${first ? `, only keys such as ${quote(first)}` : ""}. It may be a whole model`);
  }
  const stray = [...scales].find(([owner]) => !entries.has(owner));
  if (stray) refuse(name, `has a scale that belongs to no matrix: ${quote(stray[1][0])}`);
  return modules;
}

export async function readLora(file: Blob, name: string): Promise<LoraFile> {
  const { header, origin } = await readHeader(file, name);
  const { __metadata__, ...entries } = header;
  const modules = modulesOf(file.slice(origin), name, new Map(Object.entries(entries)));
  const metadata = v.safeParse(PeftMetadata, __metadata__);
  const peft = metadata.success ? metadata.output.lora_adapter_metadata : undefined;
  return {
    modules,
    async scaleOf(module, rank) {
      const own = Object.entries(peft?.alpha_pattern ?? {}).find(([end]) => `.${module}`.endsWith(`.${end}`))?.[1];
      const alpha = (await modules.get(module)?.alpha?.read())?.[0] ?? own ?? peft?.lora_alpha ?? rank;
      return alpha / (peft?.use_rslora ? Math.sqrt(rank) : rank);
    },
  };
}
