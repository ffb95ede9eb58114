import { BLOCK } from "../core/quantization";
import type { Value } from "../graph/graph";
import { bitsFor, type Params } from "../graph/params";

interface LinearOptions {
  bias?: boolean;
  /** Keeps a small, sensitive layer unquantised. */
  exact?: boolean;
}

/** `x` is [rows, inputs]. */
export function linear(p: Params, x: Value, outputs: number, { bias = true, exact }: LinearOptions = {}): Value {
  const [rows, inputs] = x.shape;
  const bits = exact ? undefined : bitsFor(inputs, p.graph.target.bits);
  const offset = bias ? p.tensor("bias", [outputs]) : undefined;
  if (!bits) {
    return p.graph.node("Gemm", [x, p.tensor("weight", [outputs, inputs]), offset], [rows, outputs], { transB: 1 });
  }
  const { codes, scales } = p.quantized("weight", [outputs, inputs], bits);
  const attributes = { K: inputs, N: outputs, bits, block_size: BLOCK };
  const operands = [x, codes, scales, undefined, undefined, offset];
  return p.graph.node("com.microsoft:MatMulNBits", operands, [rows, outputs], attributes);
}
