/**
 * TurboDiffusion's sparse-linear attention. Each block of queries attends to the blocks of keys whose mean suits its
 * own mean best, and a linear branch sums up all the keys. Tokens are rows of [tokens, heads × head size].
 */
import { range, roundUp, spansOf } from "../../core/tensor";
import { concat, withZeros, type Value } from "../graph/graph";
import { relu, softmax } from "./activations";
import { byHead, MASK_BIAS, transposedByHead } from "./attention";

export const QUERY_BLOCK = 128;
export const KEY_BLOCK = 64;
/** Keeps the linear branch's divisor above zero. */
export const LINEAR_EPS = 1e-5;

/** The ONNX form works in pieces, so that it copies neither a whole clip's keys nor all that its queries gather. */
const TOKENS_IN_PIECE = 2048;
const GATHERED_IN_PIECE = 2 ** 22;

/** All that queries need of the keys that they do not attend to. It is computed once for a layer. */
export type KeySummary = {
  /** [key blocks, heads × head size]. */
  means: Value;
  /** Σ vᵀ f(k), as [heads × head size, head size], where f is a softmax over a head's channels. */
  state: Value;
  /** Σ f(k), as [heads, head size]. */
  total: Value;
};

/** A small clip keeps one block, where upstream keeps none and divides by zero. */
export function keptBlocks(keys: number, ratio: number): number {
  return Math.max(1, Math.floor(ratio * Math.ceil(keys / KEY_BLOCK)));
}

/** Cuts the first axis. The last piece may be short. */
function piecesOf(x: Value, length: number): Value[] {
  return spansOf(x.shape[0], length).map(([start, end]) => x.slice(0, start, end));
}

function sumOverSecondAxis(x: Value): Value {
  return x.graph.node("ReduceSum", [x, x.graph.integers([1])], x.shape.toSpliced(1, 1), { keepdims: 0 });
}

/** A short last block is divided by its true length. */
export function blockMeans(x: Value, block: number): Value {
  return x.graph.operation("BlockMeans", [x], { block }, () => {
    const parts = piecesOf(x, TOKENS_IN_PIECE).flatMap((piece) =>
      piecesOf(piece, Math.max(block, piece.shape[0] - (piece.shape[0] % block))),
    );
    const means = parts.map((part) => {
      const length = Math.min(block, part.shape[0]);
      return sumOverSecondAxis(part.reshape(-1, length, x.width)).mul(1 / length);
    });
    return concat(0, means);
  });
}

export function summarizeKeys(k: Value, v: Value, heads: number): KeySummary {
  const [state, total] = k.graph.operation("LinearState", [k, v], { heads }, () => {
    const values = piecesOf(v, TOKENS_IN_PIECE);
    const [state, total] = piecesOf(k, TOKENS_IN_PIECE)
      .map((keys, index) => {
        const features = softmax(byHead(keys, heads));
        return [transposedByHead(values[index], heads).matmul(features), sumOverSecondAxis(features)];
      })
      .reduce((sums, piece) => sums.map((sum, index) => sum.add(piece[index])));
    return [state.reshape(k.width, -1), total];
  });
  return { means: blockMeans(k, KEY_BLOCK), state, total };
}

/** The indices of the best key blocks, as [query blocks × heads, kept]. */
export function selectBlocks(q: Value, keyMeans: Value, heads: number, kept: number): Value {
  const { graph } = q;
  const queryMeans = blockMeans(q, QUERY_BLOCK);
  return graph.operation("SelectBlocks", [queryMeans, keyMeans], { heads }, () => {
    const [blocks] = keyMeans.shape;
    const scores = byHead(queryMeans, heads).matmul(transposedByHead(keyMeans, heads));
    const rows = scores.transpose(1, 0, 2).reshape(-1, blocks);
    return graph.node("TopK", [rows, graph.integers([kept])], rows.shape.with(1, kept), { axis: -1 }, "int64");
  });
}

/** For each key of each kept block: its row among [keys × heads], and a bias that hides the last block's padding. */
function keptKeys(table: Value, keys: number, heads: number): { rows: Value; bias: Value } {
  const { graph } = table;
  const [pairs] = table.shape;
  const starts = range(Math.ceil(keys / KEY_BLOCK)).map((block) => block * KEY_BLOCK);
  // In floats, which are exact up to 2²⁴, as WebGPU has no arithmetic on the table's type.
  const tokens = graph
    .floats(starts, [starts.length, 1])
    .gather(0, table)
    .add(graph.floats(range(KEY_BLOCK)))
    .reshape(pairs / heads, heads, -1);
  const excess = relu(tokens.add(1 - keys));
  const rows = tokens
    .add(excess.mul(-1))
    .mul(heads)
    .add(graph.floats(range(heads), [heads, 1]));
  return { rows: rows.to("int32").reshape(pairs, -1), bias: excess.mul(MASK_BIAS).reshape(pairs, 1, -1) };
}

/** Softmax attention of each block of queries and each head over its row of `table`. */
export function blockAttention(q: Value, k: Value, v: Value, table: Value, heads: number): Value {
  const { graph } = q;
  const [[queries], [keys], headSize] = [q.shape, k.shape, q.width / heads];
  const scale = headSize ** -0.5;
  const attributes = { heads, scale, reducedPrecision: 1 };
  return graph.operation("Attention", [q, k, v, undefined, table], attributes, () => {
    const blocks = withZeros(q, 0, roundUp(queries, QUERY_BLOCK) - queries)
      .mul(scale)
      .reshape(-1, QUERY_BLOCK, heads, headSize)
      .transpose(0, 2, 1, 3)
      .reshape(-1, QUERY_BLOCK, headSize);
    const { rows, bias } = keptKeys(table, keys, heads);
    const [keyRows, valueRows] = [k, v].map((x) => x.reshape(-1, headSize));
    const length = Math.max(1, Math.floor(GATHERED_IN_PIECE / (rows.width * headSize)));
    const pieces = spansOf(blocks.shape[0], length).map(([start, end]) => {
      const cut = (x: Value): Value => x.slice(0, start, end);
      const kept = cut(rows);
      const scores = cut(blocks).matmul(keyRows.gather(0, kept).transpose(0, 2, 1));
      return softmax(keys % KEY_BLOCK ? scores.add(cut(bias)) : scores).matmul(valueRows.gather(0, kept));
    });
    return concat(0, pieces)
      .reshape(-1, heads, QUERY_BLOCK, headSize)
      .transpose(0, 2, 1, 3)
      .reshape(-1, q.width)
      .slice(0, 0, queries);
  });
}

/** f(q)·S / (f(q)·z + ε), for each head. */
export function linearAttention(q: Value, { state, total }: Omit<KeySummary, "means">): Value {
  const [heads, headSize] = total.shape;
  return q.graph.operation("LinearAttention", [q, state, total], { heads }, () => {
    const features = softmax(byHead(q, heads));
    const divisor = features.matmul(total.reshape(heads, headSize, 1)).add(LINEAR_EPS);
    return features
      .matmul(state.reshape(heads, headSize, headSize).transpose(0, 2, 1))
      .apply("Div", [divisor])
      .transpose(1, 0, 2)
      .reshape(...q.shape);
  });
}
