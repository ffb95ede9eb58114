/** `torch.save` files: a zip that holds one pickle, and each storage uncompressed beside it. */
import * as v from "valibot";
import { sizeOf } from "../../core/tensor";
import { quote } from "../../core/validate";
import { MAX_HEADER_BYTES, sourceBytes, type Checkpoint, type CheckpointFile, type SourceType } from "./checkpoint";
import { Cursor } from "./cursor";
import { unpickle } from "./pickle";
import { listZip } from "./zip";

/** By the class of the storage, or for newer types, whose storage is plain bytes, by the dtype. */
const TYPES = new Map<string, SourceType>([
  ["torch.FloatStorage", "f32"],
  ["torch.HalfStorage", "f16"],
  ["torch.BFloat16Storage", "bf16"],
  ["torch.float8_e4m3fn", "e4m3"],
  ["torch.float8_e5m2", "e5m2"],
]);
const MAX_NESTING = 8;

interface Member {
  /** Of its local header. */
  offset: number;
  bytes: number;
}

const Integers = v.pipe(v.array(v.pipe(v.number(), v.safeInteger(), v.minValue(0))), v.maxLength(16));
/** The storage (a tag, its class and its key), then the offset, shape and strides in elements. */
const TensorArguments = v.tuple([
  v.tuple([v.literal("storage"), v.string(), v.string()]),
  Integers.item,
  Integers,
  Integers,
]);

class PickledTensor {
  constructor(
    readonly inputs: unknown[],
    readonly dtype?: unknown,
  ) {}
}

async function listMembers(file: CheckpointFile): Promise<Map<string, Member>> {
  const stored = (await listZip(file)).filter(({ compressionMethod }) => compressionMethod === 0);
  return new Map(
    // Every name starts with a folder that is named after the file as it was first saved.
    stored.map(({ filename, offset, uncompressedSize: bytes }) => [
      filename.replace(/^[^/]*\//, ""),
      { offset, bytes },
    ]),
  );
}

function resolve(file: CheckpointFile, name: string): unknown {
  if (name === "collections.OrderedDict") return () => new Map();
  if (name === "torch._utils._rebuild_tensor_v2") return (inputs: unknown[]) => new PickledTensor(inputs);
  if (name === "torch._utils._rebuild_tensor_v3") return (inputs: unknown[]) => new PickledTensor(inputs, inputs[6]);
  if (name === "torch._utils._rebuild_parameter") return ([tensor]: unknown[]) => tensor;
  if (/^torch\.(\w+Storage|storage\.UntypedStorage|float8_\w+)$/.test(name)) return name;
  return file.refuse(`names ${quote(name)}, which is not part of a plain state dict. Nothing in it was run`);
}

/** Nested dictionaries give dotted names. Anything else that is not a tensor is skipped. */
function* tensorsIn(value: unknown, path: string[], seen: Set<unknown>): Generator<[string, PickledTensor]> {
  if (value instanceof PickledTensor) yield [path.join("."), value];
  if (!(value instanceof Map) || seen.has(value) || path.length > MAX_NESTING) return;
  seen.add(value);
  for (const [key, member] of value) {
    if (typeof key === "string" || typeof key === "number") yield* tensorsIn(member, [...path, String(key)], seen);
  }
}

export async function readTorch(file: CheckpointFile): Promise<Checkpoint> {
  const members = await listMembers(file);
  const pickle =
    members.get("data.pkl") ?? file.refuse("is a zip with no uncompressed data.pkl, so torch.save did not write it");
  if (pickle.bytes > MAX_HEADER_BYTES) file.refuse(`claims a pickle of ${pickle.bytes} bytes`);
  const bytes = await file.readData({ offset: pickle.offset, zipEntry: pickle.offset }, pickle.bytes);
  const root = unpickle(new Cursor(file, bytes), (name) => resolve(file, name));

  const checkpoint: Checkpoint = new Map();
  for (const [name, { inputs, dtype }] of tensorsIn(root, [], new Set())) {
    const damaged = (): never => file.refuse(`is damaged: tensor ${quote(name)} does not match its storage`);
    const parsed = v.safeParse(TensorArguments, inputs, { abortEarly: true });
    const [[, storageClass, key], first, shape, strides] = parsed.success ? parsed.output : damaged();
    const storage = members.get(`data/${key}`) ?? damaged();
    const typeName = typeof dtype === "string" ? dtype : storageClass;
    const type = TYPES.get(typeName);
    if (type && shape.every((length, axis) => length === 1 || strides[axis] === sizeOf(shape.slice(axis + 1)))) {
      if (sourceBytes(type, first + sizeOf(shape)) > storage.bytes) damaged();
      checkpoint.set(name, file.tensor(name, type, shape, storage.offset + sourceBytes(type, first), storage.offset));
    } else {
      const unreadable = type ? "is not contiguous" : `is a ${quote(typeName)}`;
      checkpoint.set(name, file.tensor(name, { unreadable }, shape, storage.offset));
    }
  }
  return checkpoint;
}
