import { BLOCK } from "../../core/quantization";
import { roundUp } from "../../core/tensor";
import type { ReducedPrecision } from "../device";
import type { Value } from "../graph/graph";
import { bitsFor, type Params } from "../graph/params";

/** The `accuracy_level` at which `MatMulNBits` rounds its activations to 8 bits. */
const INT8_ACCURACY = 4;
/** Our own kernels take rows of whole vectors. */
const VECTOR = 4;

interface LinearOptions {
  bias?: boolean;
  /** Keeps a small, sensitive layer unquantised. */
  exact?: boolean;
  /** Takes the device's reduced precision, so the result may be fp16. */
  reducedPrecision?: boolean;
}

/** The CPU's 8-bit matmul expands its matrix slowly, and so does `block_size` here. A row for each block is fast. */
function expand(codes: Value, scales: Value): Value {
  const { graph, shape } = codes;
  const blocks = codes.reshape(-1, BLOCK);
  const operands = [blocks, scales.reshape(-1), graph.byte(128).expand(blocks.shape[0])];
  return graph.node("DequantizeLinear", operands, blocks.shape, { axis: 0 }, "float32").reshape(shape[0], -1);
}

/** `x` is [rows, inputs]. */
export function linear(p: Params, x: Value, outputs: number, options: LinearOptions = {}): Value {
  const y = matmul(p, x, outputs, options);
  if (p.loraRank === 0) return y;
  // Beside a quantised matrix the factors take its kernel, which is the one that the device was tuned for.
  const thin = { ...options, bias: false, exact: options.exact ?? p.graph.target.bits !== 8 };
  const rank = roundUp(p.loraRank, thin.exact ? VECTOR : BLOCK);
  return y.add(matmul(p.at("lora_up"), matmul(p.at("lora_down"), x, rank, thin), outputs, thin).to(y.type));
}

function matmul(p: Params, x: Value, outputs: number, { bias = true, exact, reducedPrecision }: LinearOptions): Value {
  const { graph } = p;
  const { kernels } = graph.target;
  const [rows, inputs] = x.shape;
  const bits = exact ? undefined : bitsFor(inputs, graph.target.bits);
  const offset = bias ? p.tensor("bias", [outputs]) : undefined;
  const dense = (weight: Value): Value =>
    graph.node("Gemm", [x.to("float32"), weight, offset], [rows, outputs], { transB: 1 });
  const named = (weight: Value, scales: Value | undefined, build: () => Value): Value => {
    const attributes = { bits: bits ?? 0, reducedPrecision: Number(reducedPrecision ?? false) };
    return graph.operation("Linear", [x, weight, scales, offset], attributes, build);
  };
  if (!bits) {
    const weight = p.tensor("weight", [outputs, inputs]);
    // An unquantised matmul takes no reduced precision, because in fp16 it would also sum in fp16.
    return named(weight, undefined, () => dense(weight));
  }

  const { codes, scales } = p.quantized("weight", [outputs, inputs], bits);
  return named(codes, scales, () => {
    if (bits === 8 && kernels.expandsWeights) return dense(expand(codes, scales));
    // Beside our own kernels, onnxruntime's reduced precisions have not been tested.
    const { half, integerDot }: ReducedPrecision = reducedPrecision && !kernels.own ? kernels : {};
    const type = half ? "float16" : "float32";
    const accuracy = integerDot ? INT8_ACCURACY : 0;
    const attributes = { K: inputs, N: outputs, bits, block_size: BLOCK, accuracy_level: accuracy };
    const operands = [x.to(type), codes, scales.to(type), undefined, undefined, offset?.to(type)];
    return graph.node("com.microsoft:MatMulNBits", operands, [rows, outputs], attributes);
  });
}
