import { TabreelError } from "../core/errors";
import { decodeFloats, decodeHalves, FLOAT_BYTES } from "../core/floats";
import { codeBytes, dequantize, quantize, scaleBytes } from "../core/quantization";
import {
  assertFinite,
  range,
  sizeOf,
  sumOfSquares,
  type Bytes,
  type Elements,
  type Floats,
  type Tensor,
} from "../core/tensor";
import { LORA_FACTOR, scalesOf, type Graph, type WeightUse } from "../engine/graph/graph";
import { disposeAll, type Bindings, type BoundProgram, type Runtime } from "../engine/runtime";
import { bitsOf, bytesOf, storedBytes, type BlobRef, type Contents, type StoredTensor } from "./manifest";
import type { LoraStack } from "./wan/lora/stack";

/** A reader may put the bytes in `into`, which has their length, and give that. */
export type ReadBlob = (blob: BlobRef, start: number, end: number, into?: Bytes) => Promise<Bytes>;

/** Host memory for one set of weights, by their names in the graph. Filling fresh memory costs more than the read does. */
type Staging = Map<string, ArrayBuffer>;

function stage(staging: Staging | undefined, name: string, bytes: number): ArrayBuffer {
  const earlier = staging?.get(name);
  const buffer = earlier?.byteLength === bytes ? earlier : new ArrayBuffer(bytes);
  staging?.set(name, buffer);
  return buffer;
}

/** Weights as the graph inputs that they will be. */
type Fetched = [name: string, tensor: Tensor<Elements>][];

function upload(runtime: Runtime, fetched: Fetched, replaced: Bindings = {}): Bindings {
  return Object.fromEntries(fetched.map(([name, tensor]) => [name, runtime.upload(tensor, replaced[name])]));
}

/** Reads one part of a pack. */
export class Weights {
  constructor(
    private readonly part: Contents,
    private readonly readBlob: ReadBlob,
    private readonly loras?: LoraStack,
  ) {}

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.read(0, bytesOf(this.part.blobs)));
  }

  /** Uploads every weight that the graph takes. In the pack their names start with `prefix`. */
  async bind(runtime: Runtime, graph: Graph, prefix = ""): Promise<Bindings> {
    return upload(runtime, await this.fetch([graph], prefix));
  }

  /** Compiles a graph, and binds its weights for good. */
  async load(runtime: Runtime, graph: Graph): Promise<BoundProgram> {
    const program = await runtime.compile(graph);
    const bound = await this.bind(runtime, graph);
    return (inputs) => program.run({ ...bound, ...inputs });
  }

  /** Binds the graphs' weights under each prefix in turn. The next ones are read while the caller uses these. */
  async *bindEach(runtime: Runtime, graphs: Graph[], prefixes: string[]): AsyncGenerator<Bindings, void> {
    for await (const fetched of this.fetchEach(graphs, prefixes)) yield upload(runtime, fetched);
  }

  /** The same through one set of buffers, so that each set of weights lasts only until the next. */
  async *stream(runtime: Runtime, graphs: Graph[], prefixes: string[]): AsyncGenerator<Bindings, void> {
    let bound: Bindings = {};
    // On the CPU an upload is no copy, so the next set is read into other memory than the one in use.
    const stagings = range(2).map((): Staging => new Map());
    for await (const fetched of this.fetchEach(graphs, prefixes, stagings))
      yield (bound = upload(runtime, fetched, bound));
    disposeAll(bound);
  }

  /** The L2 norm of all the tensors whose names start with `prefix`. */
  async norm(prefix: string): Promise<number> {
    let total = 0;
    for (const [name, { type, shape, offset }] of Object.entries(this.part.tensors)) {
      if (!name.startsWith(prefix)) continue;
      const bytes = await this.read(offset, storedBytes(type, shape));
      if (type === "q8" || type === "q4") {
        const scales = decodeFloats("f16", bytes.subarray(codeBytes(sizeOf(shape), bitsOf(type))));
        total += sumOfSquares(dequantize(bytes, scales, bitsOf(type)));
      } else {
        total += sumOfSquares(decodeFloats(type, bytes));
      }
    }
    return Math.sqrt(total);
  }

  /** Reads only the given rows of a matrix. */
  async rows(use: WeightUse, indices: readonly number[]): Promise<Tensor> {
    const stored = this.find(use);
    const [count, width] = stored.shape;
    const rows = new Map<number, Floats>();
    for (const index of [...new Set(indices)].sort((a, b) => a - b)) {
      if (index >= count) throw new TabreelError("invalid-pack", `${use.name} has no row for token ${index}.`);
      rows.set(index, await this.row(stored, index));
    }
    const data = new Float32Array(indices.length * width);
    indices.forEach((index, position) => data.set(rows.get(index) ?? [], position * width));
    return { shape: [indices.length, width], data };
  }

  private async *fetchEach(
    graphs: Graph[],
    prefixes: string[],
    stagings: Staging[] = [],
  ): AsyncGenerator<Fetched, void> {
    const fetch = (index: number): Promise<Fetched> => this.fetch(graphs, prefixes[index], stagings.at(index % 2));
    let ahead: Promise<Fetched> | undefined;
    for (const index of prefixes.keys()) {
      const fetched = await (ahead ?? fetch(index));
      ahead = index + 1 < prefixes.length ? fetch(index + 1) : undefined;
      // A failure is thrown when its turn comes.
      ahead?.catch(() => undefined);
      yield fetched;
    }
  }

  /** Starts all its reads at once, so that they go on while this thread is busy. */
  private async fetch(graphs: Graph[], prefix: string, staging?: Staging): Promise<Fetched> {
    const shapes = Object.fromEntries(graphs.flatMap(({ inputs }) => inputs).map(({ name, shape }) => [name, shape]));
    const input = (name: string, data: Floats | Bytes, isFinite = false): Fetched[number] => {
      // ReLU and some GPUs swallow a NaN, so checking only the activations would miss one here.
      if (data instanceof Float32Array && !isFinite) assertFinite(data, `the weight ${prefix}${name}`);
      return [name, { shape: shapes[name], data }];
    };
    const reads = graphs
      .flatMap(({ weights }) => weights)
      .map(async (use): Promise<Fetched> => {
        const [name, side] = [prefix + use.name, LORA_FACTOR.exec(use.name)?.[1] as "down" | "up" | undefined];
        if (side && this.loras) {
          const factor = await this.loras.factor(name.replace(LORA_FACTOR, ""), side, use.shape);
          if (!use.bits) return [input(use.name, factor)];
          const { codes, scales } = quantize(factor, use.bits);
          return [input(use.name, codes), input(scalesOf(use.name), decodeFloats("f16", scales))];
        }
        const { type, shape, offset } = this.find({ ...use, name });
        const length = storedBytes(type, shape);
        const bytes = await this.read(offset, length, staging && new Uint8Array(stage(staging, use.name, length)));
        if (type !== "q8" && type !== "q4") {
          const values = decodeFloats(type, bytes);
          return [input(use.name, (await this.loras?.changed(name, values)) ?? values)];
        }
        const codes = codeBytes(sizeOf(shape), bitsOf(type));
        const scales = new Float32Array(stage(staging, scalesOf(use.name), 2 * (length - codes)));
        const isFinite = decodeHalves(bytes.subarray(codes), scales);
        return [input(use.name, bytes.subarray(0, codes)), input(scalesOf(use.name), scales, isFinite)];
      });
    return (await Promise.all(reads)).flat();
  }

  private async row({ type, shape: [count, width], offset }: StoredTensor, index: number): Promise<Floats> {
    const slot = (start: number, bytes: number): Promise<Bytes> => this.read(start + index * bytes, bytes);
    if (type !== "q8" && type !== "q4") return decodeFloats(type, await slot(offset, width * FLOAT_BYTES[type]));
    const codes = codeBytes(width, bitsOf(type));
    const scales = decodeFloats("f16", await slot(offset + count * codes, scaleBytes(width)));
    return dequantize(await slot(offset, codes), scales, bitsOf(type));
  }

  private find({ name, shape, bits }: WeightUse): StoredTensor {
    if (!Object.hasOwn(this.part.tensors, name)) throw new TabreelError("invalid-pack", `it has no tensor ${name}.`);
    const stored = this.part.tensors[name];
    const rightType = bits ? stored.type === `q${bits}` : stored.type in FLOAT_BYTES;
    if (rightType && stored.shape.join() === shape.join()) return stored;
    const found = `${stored.type} [${stored.shape.join()}]`;
    const wanted = `${bits ? `q${bits}` : "float"} [${shape.join()}]`;
    throw new TabreelError("invalid-pack", `tensor ${name} is ${found}, but the network needs ${wanted}.`);
  }

  /** The result may or may not be `into`. */
  private async read(offset: number, length: number, into?: Bytes): Promise<Bytes> {
    const pieces: { blob: BlobRef; start: number; end: number; at: number }[] = [];
    for (const blob of this.part.blobs) {
      const [start, end] = [Math.max(offset, 0), Math.min(offset + length, blob.bytes)];
      if (start < end) pieces.push({ blob, start, end, at: start - offset });
      offset -= blob.bytes;
    }
    if (pieces.length === 1) return this.readBlob(pieces[0].blob, pieces[0].start, pieces[0].end, into);
    const joined = into ?? new Uint8Array(length);
    await Promise.all(
      pieces.map(async ({ blob, start, end, at }) => {
        const place = joined.subarray(at, at + end - start);
        const piece = await this.readBlob(blob, start, end, place);
        if (piece !== place) place.set(piece);
      }),
    );
    return joined;
  }
}
