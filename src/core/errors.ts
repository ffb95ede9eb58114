/** Stable names for what can go wrong. `docs/cli.md` says what each one means. */
export const ERROR_CODES = [
  "invalid-request",
  "model-not-found",
  "invalid-pack",
  "invalid-checkpoint",
  "download-failed",
  "storage-full",
  "unsupported",
  "non-finite",
  "out-of-memory",
  "device-lost",
  "unauthorized",
  "over-limit",
  "no-worker",
  "unavailable",
  "cancelled",
  "failed",
] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

export type Stage = "enhance" | "text" | "audio" | "picture" | "encode" | "denoise" | "decode";

/** An error as plain data, which survives the trip out of a worker or a page. */
export interface Failure {
  code: ErrorCode;
  detail: string;
  stage?: Stage | undefined;
}

export type Outcome<T> = { value: T } | { failure: Failure };

export class TabreelError extends Error {
  override readonly name = "TabreelError";

  constructor(
    readonly code: ErrorCode,
    readonly detail: string,
    readonly stage?: Stage,
  ) {
    super(`${code}: ${detail}${stage ? ` (${stage} stage)` : ""}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Gives any thrown value a code, and a stage if it has none. */
export function toTabreelError(error: unknown, stage?: Stage): TabreelError {
  if (!(error instanceof TabreelError)) return new TabreelError("failed", messageOf(error), stage);
  return stage && !error.stage ? new TabreelError(error.code, error.detail, stage) : error;
}

export async function toOutcome<T>(work: () => Promise<T>): Promise<Outcome<T>> {
  try {
    return { value: await work() };
  } catch (error) {
    const { code, detail, stage } = toTabreelError(error);
    return { failure: { code, detail, stage } };
  }
}

export function fromOutcome<T>(outcome: Outcome<T>): T {
  if ("value" in outcome) return outcome.value;
  const { code, detail, stage } = outcome.failure;
  throw new TabreelError(code, detail, stage);
}

/** For look-ups that validation has already guaranteed. */
export function required<T>(value: T | null | undefined, what: string): T {
  if (value === undefined || value === null) throw new TabreelError("failed", `${what} is missing.`);
  return value;
}
