import type { Value } from "../graph/graph";

/** The tanh approximation. */
export function gelu(x: Value): Value {
  return x.apply("com.microsoft:FastGelu");
}

export function silu(x: Value): Value {
  return x.apply("com.microsoft:QuickGelu", [], { alpha: { float: 1 } });
}

export function relu(x: Value): Value {
  return x.apply("Relu");
}

/** Squeezes values smoothly into (−limit, limit). */
export function softClamp(x: Value, limit: number): Value {
  return x
    .mul(1 / limit)
    .apply("Tanh")
    .mul(limit);
}
