import type { Bits } from "../../core/quantization";
import { sizeOf, sum, type Shape } from "../../core/tensor";
import type { KernelOptions } from "../device";
import { ELEMENT_TYPES, encodeModel, type Attributes, type Constant, type ElementType, type Port } from "./onnx";

/** What a graph is built for. `bits` is that of the pack's matrices, if they are quantised. */
export interface Target {
  kernels: KernelOptions;
  bits?: Bits | undefined;
  /** The rank of the LoRA beside each matrix that has one, by its module's name. */
  ranks?: Ranks | undefined;
  /** Lets a device that has kernels of our own run the graph on them, if they cover all its operations. */
  allowsOwnKernels?: boolean;
}

export type Ranks = Readonly<Record<string, number | undefined>>;

/** A weight that a graph takes as an input. A quantised one takes two: `name` and `scalesOf(name)`. */
export interface WeightUse {
  name: string;
  shape: Shape;
  bits?: Bits | undefined;
}

/** Where a LoRA's two factors lie, under the module that they change. */
export const LORA_FACTOR = /\.lora_(down|up)\.weight$/;

/** A value carried between runs: this run's output or input `next` is the next run's input `past`. It starts as zeros. */
export interface State {
  past: string;
  next: string;
  shape: Shape;
}

export function scalesOf(name: string): string {
  return `${name}:scales`;
}

/** One application of an operator. An undefined input skips an optional one. */
export interface Step {
  operator: string;
  inputs: readonly (Value | undefined)[];
  output: Value;
  attributes: Attributes;
}

/** A step, or a named run of steps that a runtime may compute in a way of its own. */
export interface Operation {
  operator: string;
  inputs: Step["inputs"];
  outputs: readonly Value[];
  attributes: Attributes;
}

/** An ONNX graph under construction. Every shape is static. */
export class Graph {
  readonly weights: WeightUse[] = [];
  readonly states: State[] = [];
  readonly inputs: Port[] = [];
  /** The inputs that stay the same over many runs, such as weights. A runtime may keep what follows from them alone. */
  readonly sharedInputs = new Set<string>();
  readonly steps: Step[] = [];
  /** The same computation as `steps`, in coarser pieces. */
  readonly operations: Operation[] = [];
  /** The name under which each value leaves the graph. */
  readonly outputs = new Map<Value, string>();
  readonly constants: Constant[] = [];

  constructor(readonly target: Target) {}

  input(name: string, shape: Shape, type: ElementType = "float32"): Value {
    this.inputs.push({ name, type, shape });
    return new Value(this, name, shape, type);
  }

  sharedInput(name: string, shape: Shape, type?: ElementType): Value {
    this.sharedInputs.add(name);
    return this.input(name, shape, type);
  }

  output(values: Record<string, Value>): this {
    for (const [name, value] of Object.entries(values)) {
      const computed = this.steps.some(({ output }) => output === value);
      this.outputs.set(computed && !this.outputs.has(value) ? value : value.apply("Identity"), name);
    }
    return this;
  }

  floats(values: readonly number[], shape: Shape = [values.length]): Value {
    return this.constant("float32", shape, Float32Array.from(values));
  }

  integers(values: readonly number[]): Value {
    return this.constant("int64", [values.length], BigInt64Array.from(values, BigInt));
  }

  byte(value: number): Value {
    return this.constant("uint8", [], Uint8Array.of(value));
  }

  node(
    operator: string,
    inputs: Step["inputs"],
    shape: Shape,
    attributes: Attributes = {},
    type = inputs[0]?.type,
  ): Value {
    const output = new Value(this, `${operator}.${this.steps.length}`, shape, type);
    this.steps.push({ operator, inputs: inputs.slice(0, inputs.findLastIndex(Boolean) + 1), output, attributes });
    this.operations.push({ operator, inputs, outputs: [output], attributes });
    return output;
  }

  /** Names the steps that `build` adds. They define the operation, and may read no value but `inputs`. */
  operation<Result extends Value | Value[]>(
    operator: string,
    inputs: Step["inputs"],
    attributes: Attributes,
    build: () => Result,
  ): Result {
    const start = this.operations.length;
    const result = build();
    this.operations.splice(start, Infinity, { operator, inputs, outputs: [result].flat(), attributes });
    return result;
  }

  encode(): Uint8Array {
    const nameOf = (value: Value | undefined): string => (value ? (this.outputs.get(value) ?? value.name) : "");
    return encodeModel({
      inputs: this.inputs,
      constants: this.constants,
      outputs: [...this.outputs].map(([{ type, shape }, name]) => ({ name, type, shape })),
      nodes: this.steps.map((step) => ({ ...step, inputs: step.inputs.map(nameOf), output: nameOf(step.output) })),
    });
  }

  private constant(type: ElementType, shape: Shape, data: Constant["data"]): Value {
    const name = `constant.${this.constants.length}`;
    this.constants.push({ name, type, shape, data });
    return new Value(this, name, shape, type);
  }
}

function broadcast(a: Shape, b: Shape): Shape {
  const rank = Math.max(a.length, b.length);
  return Array.from({ length: rank }, (_, axis) => Math.max(a.at(axis - rank) ?? 1, b.at(axis - rank) ?? 1));
}

/** A tensor inside a graph, with the operations that have only one sensible form. */
export class Value {
  constructor(
    readonly graph: Graph,
    readonly name: string,
    readonly shape: Shape,
    readonly type: ElementType = "float32",
  ) {}

  /** The length of the last axis. */
  get width(): number {
    return this.shape[this.shape.length - 1];
  }

  /** Applies an operator whose result has this value's shape. */
  apply(operator: string, operands: readonly (Value | undefined)[] = [], attributes?: Attributes): Value {
    return this.graph.node(operator, [this, ...operands], this.shape, attributes);
  }

  add(other: Value | number): Value {
    return this.combine("Add", other);
  }

  mul(other: Value | number): Value {
    return this.combine("Mul", other);
  }

  to(type: ElementType): Value {
    return type === this.type ? this : this.graph.node("Cast", [this], this.shape, { to: ELEMENT_TYPES[type] }, type);
  }

  /** Picks along an axis, by integer indices. */
  gather(axis: number, indices: Value): Value {
    return this.graph.node("Gather", [this, indices], this.shape.toSpliced(axis, 1, ...indices.shape), { axis });
  }

  /** Both have the same leading axes. */
  matmul(other: Value): Value {
    return this.graph.node("MatMul", [this, other], this.shape.with(-1, other.width));
  }

  /** One length may be −1. */
  reshape(...lengths: number[]): Value {
    const shape = lengths.map((length) => (length === -1 ? sizeOf(this.shape) / -sizeOf(lengths) : length));
    return this.graph.node("Reshape", [this, this.graph.integers(shape)], shape);
  }

  expand(...shape: number[]): Value {
    return this.graph.node("Expand", [this, this.graph.integers(shape)], shape);
  }

  transpose(...perm: number[]): Value {
    const shape = perm.map((axis) => this.shape[axis]);
    return this.graph.node("Transpose", [this], shape, { perm });
  }

  slice(axis: number, start: number, end: number): Value {
    if (end - start === this.shape.at(axis)) return this;
    const bounds = [start, end, axis].map((value) => this.graph.integers([value]));
    return this.graph.node("Slice", [this, ...bounds], this.shape.with(axis, end - start));
  }

  /** Cuts an axis into equal pieces. */
  split(axis: number, pieces: number): Value[] {
    const length = (this.shape.at(axis) ?? 0) / pieces;
    return Array.from({ length: pieces }, (_, index) => this.slice(axis, index * length, (index + 1) * length));
  }

  /** What this value was in the graph's previous run. */
  previous(): Value {
    const { graph, shape } = this;
    const past = `past.${graph.states.length}`;
    // An input is already a buffer of its own, which the next run can take without a copy.
    const isInput = graph.inputs.some(({ name }) => name === this.name);
    const next = isInput ? this.name : `next.${graph.states.length}`;
    if (!isInput) graph.output({ [next]: this });
    graph.states.push({ past, next, shape });
    return graph.input(past, shape);
  }

  private combine(operator: string, other: Value | number): Value {
    const operand = typeof other === "number" ? this.graph.floats([other], []) : other;
    return this.graph.node(operator, [this, operand], broadcast(this.shape, operand.shape));
  }
}

export function concat(axis: number, values: readonly Value[]): Value {
  const [first] = values;
  if (values.length === 1) return first;
  const length = sum(values.map(({ shape }) => shape.at(axis) ?? 0));
  return first.graph.node("Concat", values, first.shape.with(axis, length), { axis });
}

/** Adds `count` zeros at the end of an axis. */
export function withZeros(x: Value, axis: number, count: number): Value {
  return count > 0 ? concat(axis, [x, x.graph.floats([0]).expand(...x.shape.with(axis, count))]) : x;
}
