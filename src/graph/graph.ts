import type { Bits } from "../core/quantization";
import type { Kernels } from "../core/runtime";
import { sizeOf, sum, type Shape } from "../core/tensor";
import { encodeModel, type Attributes, type ElementType, type Model, type Port } from "./onnx";

/** What a graph is built for. `bits` is that of the pack's matrices, if they are quantised. */
export interface Target {
  kernels: Kernels;
  bits?: Bits | undefined;
}

/** A weight that a graph takes as an input. A quantised one takes two: `name` and `scalesOf(name)`. */
export interface WeightUse {
  name: string;
  shape: Shape;
  bits?: Bits | undefined;
}

/** A value carried between runs: this run's output `next` is the next run's input `past`. It starts as zeros. */
export interface Memory {
  past: string;
  next: string;
  shape: Shape;
}

export function scalesOf(name: string): string {
  return `${name}:scales`;
}

/** An ONNX graph under construction. Every shape is static. */
export class Graph {
  readonly weights: WeightUse[] = [];
  readonly memories: Memory[] = [];
  private readonly model: Model = { inputs: [], outputs: [], constants: [], nodes: [] };

  constructor(readonly target: Target) {}

  get inputs(): readonly Port[] {
    return this.model.inputs;
  }

  input(name: string, shape: Shape, type: ElementType = "float32"): Value {
    this.model.inputs.push({ name, type, shape });
    return new Value(this, name, shape);
  }

  output(values: Record<string, Value>): this {
    for (const [name, value] of Object.entries(values)) {
      this.model.nodes.push({ operator: "Identity", inputs: [value.name], output: name, attributes: {} });
      this.model.outputs.push({ name, type: "float32", shape: value.shape });
    }
    return this;
  }

  floats(values: readonly number[], shape: Shape = [values.length]): Value {
    const name = `constant.${this.model.constants.length}`;
    this.model.constants.push({ name, type: "float32", shape, data: Float32Array.from(values) });
    return new Value(this, name, shape);
  }

  integers(values: readonly number[]): Value {
    const [name, shape] = [`constant.${this.model.constants.length}`, [values.length]];
    this.model.constants.push({ name, type: "int64", shape, data: BigInt64Array.from(values, BigInt) });
    return new Value(this, name, shape);
  }

  node(operator: string, inputs: readonly (Value | undefined)[], shape: Shape, attributes: Attributes = {}): Value {
    const output = `${operator}.${this.model.nodes.length}`;
    const names = inputs.map((value) => value?.name ?? "");
    while (names.at(-1) === "") names.pop();
    this.model.nodes.push({ operator, inputs: names, output, attributes });
    return new Value(this, output, shape);
  }

  encode(): Uint8Array {
    return encodeModel(this.model);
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
    const [past, next] = [`past.${graph.memories.length}`, `next.${graph.memories.length}`];
    graph.memories.push({ past, next, shape });
    return graph.output({ [next]: this }).input(past, shape);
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
