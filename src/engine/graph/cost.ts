/** What a graph takes to run, read off its steps. */
import { roundUp, sizeOf, sum, type Shape } from "../../core/tensor";
import type { Flops } from "../device";
import type { Storage } from "../webgpu/kernels/shader";
import { scheduleOf, type Schedule } from "../webgpu/schedule";
import { scalesOf, type Graph, type Step, type Value } from "./graph";
import type { ElementType } from "./onnx";

const ELEMENT_BYTES: Record<ElementType, number> = { float32: 4, float16: 2, uint8: 1, int32: 4, int64: 8 };

/** How many buffers there are of each size. onnxruntime reuses a buffer only at its exact size, and frees none. */
export class Pool {
  private readonly counts = new Map<number, number>();

  get bytes(): number {
    return sum([...this.counts].map(([size, count]) => size * count));
  }

  add(size: number, count = 1): this {
    this.counts.set(size, (this.counts.get(size) ?? 0) + count);
    return this;
  }

  /** Grows to serve each of the others, one after another. */
  serve(...others: Pool[]): this {
    for (const { counts } of others) {
      for (const [size, count] of counts) this.counts.set(size, Math.max(count, this.counts.get(size) ?? 0));
    }
    return this;
  }
}

const poolWith = (sizes: number[]): Pool => sizes.reduce((pool, size) => pool.add(size), new Pool());

export interface Cost {
  work: Flops;
  /** Holds the outputs, and not the inputs. */
  pool: Pool;
  /** Whether our own kernels run it. Their pool is apart from onnxruntime's. */
  isOwn: boolean;
  /** What its program holds from one run to the next. */
  keptBytes: number;
  weightBytes: number;
  largestBuffer: number;
}

export function bufferBytes({ shape, type = "float32" }: { shape: Shape; type?: ElementType }): number {
  return roundUp(sizeOf(shape) * ELEMENT_BYTES[type], 16);
}

/** The sum of several pieces of work, each done a number of times. */
export function totalWork(...terms: [times: number, work: Partial<Flops>][]): Flops {
  const total = (kind: keyof Flops): number => sum(terms.map(([times, work]) => times * (work[kind] ?? 0)));
  return { product: total("product"), attention: total("attention"), convolution: total("convolution") };
}

export function flopsOf(work: Flops): number {
  return sum(Object.values(work));
}

export function secondsFor(work: Flops, rates: Flops): number {
  return work.product / rates.product + work.attention / rates.attention + work.convolution / rates.convolution;
}

/** Only multiplications and additions in matrix products count. The rest is a few percent of the time. */
function workOf({ operator, inputs, output }: Step): Partial<Flops> {
  const [first, second] = inputs as Value[];
  const sums = 2 * sizeOf(output.shape);
  switch (operator) {
    case "Gemm":
    case "com.microsoft:MatMulNBits":
      return { product: sums * first.width };
    case "MatMul":
      return { attention: sums * first.width };
    case "com.microsoft:MultiHeadAttention":
      return { attention: 2 * sums * second.shape[1] };
    case "Conv":
      return { convolution: sums * sizeOf(second.shape.slice(1)) };
    case "ConvTranspose":
      return { convolution: 2 * sizeOf(first.shape) * sizeOf(second.shape.slice(1)) };
    default:
      return {};
  }
}

/** The buffers that a kernel takes for itself while it runs. */
function scratchOf({ operator, inputs, attributes }: Step): number[] {
  const [first, second, third] = inputs as Value[];
  if (attributes.accuracy_level) return [bufferBytes({ shape: first.shape, type: "uint8" })];
  if (operator !== "com.microsoft:MultiHeadAttention") return [];
  const scores = bufferBytes({ shape: [Number(attributes.num_heads), first.shape[1], second.shape[1]] });
  return [bufferBytes(second), bufferBytes(third), ...(first.graph.target.kernels.holdsScores ? [scores] : [])];
}

/** Whether a step only renames its input. The transposes around a convolution cancel against the runtime's own. */
function isView(graph: Graph, { operator, inputs, output }: Step): boolean {
  if (operator === "Reshape") return true;
  const borders = (step: Step): boolean => step.output === inputs[0] || step.inputs[0] === output;
  return operator === "Transpose" && graph.steps.some((step) => step.operator === "Conv" && borders(step));
}

/**
 * Follows the steps in order, with each buffer alive from its step to its last use. onnxruntime then holds on to it
 * for a later value of the same shape, unless that is an output. A kernel's scratch goes back to the pool at once.
 */
function poolOf(graph: Graph): Pool {
  const owners = new Map<Value | undefined, Value | undefined>();
  const lastUses = new Map<Value | undefined, number>();
  for (const [index, step] of graph.steps.entries()) {
    owners.set(step.output, isView(graph, step) ? owners.get(step.inputs[0]) : step.output);
    for (const value of [...step.inputs, step.output]) lastUses.set(owners.get(value), index);
  }
  const outputs = new Set([...graph.outputs.keys()].map((value) => owners.get(value)));

  const held: Value[] = [];
  const transposed: Value[] = [];
  const pool = new Pool();
  for (const [index, step] of graph.steps.entries()) {
    const { output } = step;
    const fits = (other: Value): boolean =>
      !outputs.has(other) &&
      (lastUses.get(other) ?? 0) < index &&
      other.type === output.type &&
      other.shape.join() === output.shape.join();
    const reused = outputs.has(output) ? -1 : held.findIndex(fits);
    if (owners.get(output) === output) held[reused < 0 ? held.length : reused] = output;
    // A convolution's weights are transposed well ahead of it, and may all be there at once.
    if (step.operator === "Conv") transposed.push(step.inputs[1] as Value);
    pool.serve(poolWith([...[...held, ...transposed].map(bufferBytes), ...scratchOf(step)]));
  }
  return pool;
}

function scheduledPool({ dispatches }: Schedule): Pool {
  const [pool, alive] = [new Pool(), new Set<Storage>()];
  for (const { dispatch, sharedInputs, spent } of dispatches) {
    for (const storage of sharedInputs ? [] : dispatch.writes) alive.add(storage);
    pool.serve(poolWith([...alive].map(({ bytes }) => bytes)));
    for (const storage of spent) alive.delete(storage);
  }
  return pool;
}

export function costOf(graph: Graph): Cost {
  const weights = new Set(graph.weights.flatMap(({ name }) => [name, scalesOf(name)]));
  const schedule = scheduleOf(graph);
  const written = (dispatches: Schedule["dispatches"] = []): number[] =>
    dispatches.flatMap(({ dispatch }) => dispatch.writes.map(({ bytes }) => bytes));
  const results = schedule ? written(schedule.dispatches) : graph.steps.map(({ output }) => bufferBytes(output));
  const sizes = [...graph.inputs.map(bufferBytes), ...results];
  return {
    work: totalWork(...graph.steps.map((step): [number, Partial<Flops>] => [1, workOf(step)])),
    pool: schedule ? scheduledPool(schedule) : poolOf(graph),
    isOwn: schedule !== undefined,
    keptBytes: sum(written(schedule?.dispatches.filter(({ sharedInputs }) => sharedInputs))),
    weightBytes: sum(graph.inputs.filter(({ name }) => weights.has(name)).map(bufferBytes)),
    largestBuffer: sizes.reduce((largest, size) => Math.max(largest, size), 0),
  };
}
