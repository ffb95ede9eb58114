import { spansOf } from "../../core/tensor";
import { concat, type Value } from "../graph/graph";
import { softmax } from "./activations";

/** Scores grow with the square of the tokens: 9 GB at 832×480×33. Where they are held, queries go in chunks. */
const MAX_SCORES = 2 ** 25;
/** Above this head size the fused kernel's memory is quadratic too, and it is no faster. */
const MAX_FUSED_HEAD_SIZE = 128;

/** The bias that hides a key. It is finite, as the fused kernel takes a few keys at a time and may see only hidden ones. */
export const MASK_BIAS = -1e9;

interface AttentionOptions {
  heads: number;
  /** Defaults to 1/√(head size). */
  scale?: number;
  /** Added to the logits: [heads, queries, keys], or [1, 1, keys] for all alike. */
  bias?: Value;
  /** Lets our own kernels take 8-bit operands, on a device that runs in int8. */
  reducedPrecision?: boolean;
}

type Kernel = (q: Value, bias: Value | undefined) => Value;

function fusedKernel(k: Value, v: Value, heads: number, scale: number): Kernel {
  const [keys, values] = [k, v].map((x) => x.reshape(1, ...x.shape));
  return (q, bias) => {
    const logits = bias?.expand(1, bias.shape[0], q.shape[0], k.shape[0]);
    const attributes = { num_heads: heads, scale: { float: scale } };
    return q
      .reshape(1, ...q.shape)
      .apply("com.microsoft:MultiHeadAttention", [keys, values, undefined, undefined, logits], attributes)
      .reshape(...q.shape);
  };
}

/** [heads, tokens, head size]. */
export function byHead(x: Value, heads: number): Value {
  return x.reshape(x.shape[0], heads, -1).transpose(1, 0, 2);
}

/** [heads, head size, tokens]. */
export function transposedByHead(x: Value, heads: number): Value {
  return x.reshape(x.shape[0], heads, -1).transpose(1, 2, 0);
}

function plainKernel(k: Value, v: Value, heads: number, scale: number): Kernel {
  const keys = transposedByHead(k, heads);
  const values = byHead(v, heads);
  return (q, bias) => {
    const scores = byHead(q.mul(scale), heads).matmul(keys);
    const attended = softmax(bias ? scores.add(bias) : scores).matmul(values);
    return attended.transpose(1, 0, 2).reshape(...q.shape);
  };
}

/**
 * `q` is [queries, heads × head size]; `k` and `v` are [keys, heads × head size]. It stays in fp32, because the fp16
 * kernel also sums its output in fp16, and over the keys of a 480p clip drifts by several percent.
 */
export function attention(q: Value, k: Value, v: Value, options: AttentionOptions): Value {
  const { heads, scale = (q.width / heads) ** -0.5, bias, reducedPrecision = false } = options;
  const attributes = { heads, scale, reducedPrecision: Number(reducedPrecision) };
  return q.graph.operation("Attention", [q, k, v, bias], attributes, () => inPieces(q, k, v, heads, scale, bias));
}

function inPieces(q: Value, k: Value, v: Value, heads: number, scale: number, bias: Value | undefined): Value {
  const { fusedAttention, holdsScores } = q.graph.target.kernels;
  const [queries] = q.shape;
  const headSize = q.width / heads;
  const fused = fusedAttention && headSize <= MAX_FUSED_HEAD_SIZE;
  const kernel = (fused ? fusedKernel : plainKernel)(k, v, heads, scale);
  const chunk = fused && !holdsScores ? queries : Math.max(1, Math.floor(MAX_SCORES / (heads * k.shape[0])));
  const pieces = spansOf(queries, chunk).map(([start, end]) =>
    kernel(q.slice(0, start, end), bias?.shape[1] === queries ? bias.slice(1, start, end) : bias),
  );
  return concat(0, pieces);
}

/** A learned bias for each head and pair of positions. `table` is [buckets, heads]; `buckets` is [queries, keys]. */
export function bucketBias(table: Value, buckets: Value): Value {
  return table.transpose(1, 0).gather(1, buckets);
}
