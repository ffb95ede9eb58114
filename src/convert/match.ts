import { sizeOf, type Shape } from "../core/tensor";
import { quote } from "../core/validate";
import type { WeightUse } from "../engine/graph/graph";
import { renamed } from "../models/wan/weight-names";
import { sourceBytes, type Checkpoint, type SourceTensor, type SourceType } from "./formats/checkpoint";
import { refuseCheckpoint } from "./source";
import type { WeightNaming } from "./weight-naming";

export interface Match {
  use: WeightUse;
  source: SourceTensor & { type: SourceType };
}

/** Axes of length one do not count, and a convolution's kernel may be flattened into a matrix's rows. */
function fits(stored: Shape, wanted: Shape): boolean {
  const squeeze = (shape: Shape): string => shape.filter((length) => length !== 1).join();
  return squeeze(stored) === squeeze(wanted) || [stored[0], sizeOf(stored.slice(1))].join() === wanted.join();
}

function fit(use: WeightUse, tensor: SourceTensor, mayHaveExtraRows: boolean): Match {
  const { file, type } = tensor;
  let { shape, offset } = tensor;
  if (typeof type !== "string") return file.refuse(`cannot be converted: tensor ${use.name} ${type.unreadable}`);
  if (mayHaveExtraRows && !tensor.scales && shape[0] > use.shape[0]) {
    offset += sourceBytes(type, (shape[0] - use.shape[0]) * sizeOf(shape.slice(1)));
    shape = shape.with(0, use.shape[0]);
  }
  if (!fits(shape, use.shape)) {
    file.refuse(`has tensor ${use.name} as [${shape.join(", ")}], but the network needs [${use.shape.join(", ")}]`);
  }
  return { use, source: { ...tensor, type, shape, offset } };
}

/** Pairs each weight of a network with its tensor. A missing, misshapen or unexplained tensor is an error. */
export function matchWeights(
  network: string,
  uses: WeightUse[],
  checkpoint: Checkpoint,
  naming: WeightNaming,
): Match[] {
  const unclaimed = new Map([...checkpoint].map(([name, tensor]) => [renamed(name, naming.renames ?? []), tensor]));
  const matches = uses.map((use) => {
    const tensor =
      unclaimed.get(use.name) ?? refuseCheckpoint(`the ${network}'s checkpoint has no tensor ${use.name}.`);
    unclaimed.delete(use.name);
    return fit(use, tensor, naming.extraRows?.test(use.name) ?? false);
  });
  const unexplained = [...unclaimed.keys()].filter((name) => !naming.ignored.test(name));
  if (unexplained.length > 0) {
    const others = unexplained.length > 1 ? ` and ${unexplained.length - 1} more` : "";
    refuseCheckpoint(
      `the ${network}'s checkpoint holds ${quote(unexplained[0])}${others}, which this network has no place for.`,
    );
  }
  return matches;
}
