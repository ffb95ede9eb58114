/** Runs the rows of a batch, the shots of a film and the app's queue: several at once, with their results in order. */
import type { Emit } from "../core/events";
import type { JobControl } from "../pipeline/run/context";
import { JOBS_AHEAD } from "../request/batch/run";
import { EventQueue } from "./event-queue";
import type { JobLimit } from "./job-limit";

export type ItemControl = Pick<JobControl, "signal" | "emit">;

interface OrderOptions<Item> extends Partial<ItemControl> {
  limit: Pick<JobLimit, "value" | "changed">;
  /** Whether an item has to wait for the one before it. Later ones go ahead meanwhile. */
  needsPrevious?: (item: Item) => boolean;
}

interface Entry<Item, Result> {
  item: Item;
  index: number;
  /** Its events, until it is the first in the queue. */
  backlog: EventQueue;
  work?: Promise<void>;
  outcome?: PromiseSettledResult<Result>;
}

/**
 * Yields each item with its outcome. Events are passed on as if the items ran one after another. An item is taken only
 * when there is room for it, and none starts while the caller handles an outcome. Leaving the loop aborts the rest.
 */
export async function* inOrder<Item, Result>(
  items: Iterator<Item> | AsyncIterator<Item>,
  { limit, signal: outer, emit, needsPrevious }: OrderOptions<Item>,
  make: (item: Item, control: ItemControl, index: number) => Promise<Result>,
): AsyncGenerator<[outcome: PromiseSettledResult<Result>, item: Item], void> {
  const left = new AbortController();
  const signal = outer ? AbortSignal.any([outer, left.signal]) : left.signal;
  const queue: Entry<Item, Result>[] = [];
  const source: { count: number; isOver: boolean; taking?: Promise<void> | undefined } = { count: 0, isOver: false };

  async function take(): Promise<void> {
    const next = await items.next();
    if (next.done) source.isOver = true;
    else queue.push({ item: next.value, index: source.count++, backlog: new EventQueue() });
    source.taking = undefined;
  }

  async function start(entry: Entry<Item, Result>): Promise<void> {
    const emitInTurn: Emit = (event) => (entry === queue[0] ? emit?.(event) : entry.backlog.put(event));
    [entry.outcome] = await Promise.allSettled([make(entry.item, { signal, emit: emitInTurn }, entry.index)]);
  }

  const isReady = ({ item, work }: Entry<Item, Result>, place: number): boolean =>
    !work && (place === 0 || !needsPrevious?.(item) || queue[place - 1].outcome !== undefined);

  try {
    while (queue.length > 0 || !source.isOver) {
      signal.throwIfAborted();
      const first = queue.at(0);
      if (first?.outcome) {
        yield [first.outcome, first.item];
        queue.shift();
        for (const event of queue.at(0)?.backlog.takeAll() ?? []) emit?.(event);
        continue;
      }
      const running = queue.flatMap(({ work, outcome }) => (work && !outcome ? work : []));
      const hasRoom = running.length < limit.value;
      const ready = hasRoom && queue.find(isReady);
      if (ready) {
        ready.work = start(ready);
        continue;
      }
      if (hasRoom && !source.isOver && queue.length < JOBS_AHEAD) source.taking ??= take();
      await Promise.race([limit.changed, ...running, ...(source.taking ? [source.taking] : [])]);
    }
  } finally {
    left.abort();
  }
}
