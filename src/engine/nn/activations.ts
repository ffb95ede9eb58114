import type { Value } from "../graph/graph";

/** The tanh approximation. */
export function gelu(x: Value): Value {
  return x.apply("com.microsoft:FastGelu");
}

export function exactGelu(x: Value): Value {
  return x.apply("Gelu");
}

/** x · sigmoid(steepness · x). */
export function silu(x: Value, steepness = 1): Value {
  return x.apply("com.microsoft:QuickGelu", [], { alpha: { float: steepness } });
}

export function leakyRelu(x: Value, slope: number): Value {
  return x.apply("LeakyRelu", [], { alpha: { float: slope } });
}

export function relu(x: Value): Value {
  return x.apply("Relu");
}

/** Over the last axis. */
export function softmax(x: Value): Value {
  return x.apply("Softmax", [], { axis: -1 });
}

/** Squeezes values smoothly into (−limit, limit). */
export function softClamp(x: Value, limit: number): Value {
  return x
    .mul(1 / limit)
    .apply("Tanh")
    .mul(limit);
}
