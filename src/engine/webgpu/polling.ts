/**
 * Firefox looks for finished GPU work every 100 ms, and at each submission (its bug 1870699). Left to that timer, a wait
 * takes 100 ms however little work there is. So while we wait there, we keep submitting nothing.
 */

/** The pause starts at 1 ms, and grows by 1 ms after each so many submissions, up to the longest. */
const POLLS_PER_STEP = 64;
const MAX_PAUSE_MS = 8;

interface Host {
  navigator?: { userAgent: string };
  /** Unlike `setTimeout`, it does not stretch a repeated pause to 4 ms. */
  scheduler?: { postTask(task: () => void, options: { delay: number }): Promise<void> };
}

export async function withPolling<T>(queue: GPUQueue, wait: Promise<T>): Promise<T> {
  const { navigator, scheduler } = globalThis as Host;
  if (!scheduler || !navigator?.userAgent.includes("Gecko/")) return wait;
  let isWaiting = true;
  const poll = (count: number): void => {
    if (!isWaiting) return;
    if (count > 0) queue.submit([]);
    const delay = Math.min(Math.ceil((count + 1) / POLLS_PER_STEP), MAX_PAUSE_MS);
    void scheduler.postTask(() => poll(count + 1), { delay });
  };
  poll(0);
  return wait.finally(() => (isWaiting = false));
}
