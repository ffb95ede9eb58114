/**
 * LoRAs, fitted to a DiT. A product stays two thin matrices beside the weight, so a quantised one needs no new rounding.
 * Stacked LoRAs join their ranks, and every layer is filled up with zeros to the highest, so that one graph serves all.
 */
import { sizeOf, sum, type Floats, type Shape } from "../../../core/tensor";
import { quote } from "../../../core/validate";
import type { Lora } from "../../../request/inputs";
import type { Contents } from "../../manifest";
import { readLora, refuse, type LoraFile, type LoraTensor } from "./read";

const MAX_RANK = 1024;
const MODELS: Record<number, string | undefined> = { 1536: "Wan 1.3B", 3072: "Wan 5B", 5120: "Wan 14B" };

interface Term {
  tensor: LoraTensor;
  scale: number;
}

export interface LoraCount {
  applied: number;
  total: number;
  /** The first that is for a module which the DiT lacks. */
  unknownKey?: string | undefined;
}

type Tensors = Contents["tensors"];

/** A module's name in the one graph that serves every layer. */
function withinLayer(module: string): string {
  return module.replace(/^(vace_)?blocks\.\d+\./, "");
}

export class LoraStack {
  /** For each LoRA, how many of the modules that it changes this DiT has. */
  readonly counts: LoraCount[] = [];
  private readonly products = new Map<string, { down: Term; up: LoraTensor }[]>();
  private readonly differences = new Map<string, Term[]>();

  private constructor(private readonly tensors: Tensors) {}

  /** `tensors` are those of the DiT, and of any VACE blocks. */
  static async open(loras: readonly Omit<Lora, "sha256">[], tensors: Tensors): Promise<LoraStack> {
    const stack = new LoraStack(tensors);
    for (const { file, name, strength } of loras) await stack.add(await readLora(file, name), name, strength);
    return stack;
  }

  /** By a module's name within its layer. */
  get ranks(): Record<string, number> {
    const ranks: Record<string, number> = {};
    for (const [module, terms] of this.products) {
      const name = withinLayer(module);
      ranks[name] = Math.max(name in ranks ? ranks[name] : 0, sum(terms.map(({ up }) => up.shape[1])));
    }
    return ranks;
  }

  /** [rank, inputs], with the scales, or [outputs, rank]. */
  async factor(module: string, side: "down" | "up", [rows, columns]: Shape): Promise<Floats> {
    const matrix = new Float32Array(rows * columns);
    let at = 0;
    for (const { down, up } of this.products.get(module) ?? []) {
      const [rank, values] = [up.shape[1], await (side === "up" ? up : down.tensor).read()];
      if (side === "down")
        matrix.set(
          values.map((value) => down.scale * value),
          at * columns,
        );
      else
        for (let row = 0; row < rows; row++)
          matrix.set(values.subarray(row * rank, (row + 1) * rank), row * columns + at);
      at += rank;
    }
    return matrix;
  }

  /** An unquantised weight with its differences added. */
  async changed(name: string, values: Floats): Promise<Floats> {
    for (const { tensor, scale } of this.differences.get(name) ?? []) {
      const difference = await tensor.read();
      values = values.map((value, index) => value + scale * difference[index]);
    }
    return values;
  }

  private async add(lora: LoraFile, name: string, strength: number): Promise<void> {
    const shapeOf = (weight: string): Shape | undefined =>
      Object.hasOwn(this.tensors, weight) ? this.tensors[weight].shape : undefined;
    const mismatch = (): never => {
      const own = lora.modules.get("blocks.0.attn1.to_q")?.up?.shape[0];
      const width = shapeOf("blocks.0.attn1.to_q.weight")?.[0];
      const describe = (width = 0): string => MODELS[width] ?? `a DiT ${width} wide`;
      if (own && own !== width) refuse(name, `is for ${describe(own)}, and this model is ${describe(width)}`);
      refuse(name, "is for a model of another shape");
    };
    const addDifference = (weight: string, tensor: LoraTensor | undefined, scale: number): boolean => {
      const shape = shapeOf(weight);
      if (!tensor || !shape) return !tensor;
      if (sizeOf(shape) !== sizeOf(tensor.shape)) mismatch();
      if (this.tensors[weight].type.startsWith("q")) return false;
      this.differences.set(weight, [...(this.differences.get(weight) ?? []), { tensor, scale }]);
      return true;
    };

    let applied = 0;
    let unknownKey: string | undefined;
    for (const [module, roles] of lora.modules) {
      const { down, up, upBias, weight, bias, modulation } = roles;
      const shape = shapeOf(modulation ? module : `${module}.weight`);
      if (!shape) {
        unknownKey ??= Object.values(roles)[0].key;
        continue;
      }
      if (!down !== !up) refuse(name, "is incomplete: one of its matrices lacks its other half");
      const scale = strength * (down ? await lora.scaleOf(module, down.shape[0]) : 1);
      if (down && up) {
        const [rank] = down.shape;
        if (up.shape[0] !== shape[0] || sizeOf(up.shape) !== shape[0] * rank || sizeOf(down.shape) !== rank * shape[1])
          mismatch();
        if (rank > MAX_RANK) refuse(name, `has a rank of ${rank}, and one can have ${MAX_RANK}`);
        this.products.set(module, [...(this.products.get(module) ?? []), { down: { tensor: down, scale }, up }]);
      }
      const added = [
        addDifference(`${module}.weight`, weight, strength),
        addDifference(`${module}.bias`, bias, strength),
        addDifference(`${module}.bias`, upBias, scale),
        addDifference(module, modulation, strength),
      ];
      applied += Number(added.every(Boolean));
    }
    if (applied === 0) {
      const cause = unknownKey
        ? `Its key ${quote(unknownKey)} is for another kind of model, or is named in a way that Tabreel does not know`
        : "It has only whole differences, which cannot be added to quantised weights";
      refuse(name, `changes no weight that this model has. ${cause}`);
    }
    this.counts.push({ applied, total: lora.modules.size, unknownKey });
  }
}
