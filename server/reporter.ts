const REDRAW_MS = 100;
const PERCENT_A_LOG_LINE = 10;

/** How a command talks to its user, and learns that it has been interrupted. */
export interface Reporter {
  readonly signal: AbortSignal;
  say(message: string): void;
  /** Throws if the command has been interrupted, so that every long loop stops at its next report. */
  progress(label: string, done: number, total: number, detail?: string): void;
}

/** Names and messages can come from files and prompts, so none of them gets to control the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, " ");
}

/** Redraws one line on a terminal. Anywhere else it writes a line for every tenth of the way. */
export function terminalReporter(signal: AbortSignal, stream: NodeJS.WriteStream = process.stderr): Reporter {
  const clear = stream.isTTY ? "\r\x1b[K" : "";
  let last = "";
  return {
    signal,
    say(message) {
      stream.write(`${clear}${printable(message)}\n`);
    },
    progress(label, done, total, detail) {
      signal.throwIfAborted();
      const percent = total > 0 ? Math.floor((100 * done) / total) : 0;
      const finished = done === total;
      const tick = stream.isTTY ? Math.floor(Date.now() / REDRAW_MS) : Math.floor(percent / PERCENT_A_LOG_LINE);
      const state = `${label} ${finished || tick}`;
      if (state === last) return;
      last = state;
      const line = printable(`${label}: ${percent}%${detail ? ` (${detail})` : ""}`);
      const fitted = stream.isTTY ? line.slice(0, (stream.columns || Infinity) - 1) : line;
      stream.write(clear + fitted + (stream.isTTY && !finished ? "" : "\n"));
    },
  };
}
