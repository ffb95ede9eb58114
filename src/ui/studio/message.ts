import type { TabreelError } from "../../index";
import { listOf } from "../shared/wording";

export interface Message {
  text?: string;
  /** Shown in place of a text. */
  error?: TabreelError;
  failed: boolean;
  /** A button beside the text, such as Undo. `run` never rejects, and replaces the message itself. */
  action?: { label: string; run: () => Promise<void> };
}

/** Such as "1 clip" or "1,000 clips". */
export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

const MAX_NAMED = 10;

/** For a zip that lacks what could not be read. */
export function leftOutMessage(names: readonly string[]): Message {
  const more = names.length > MAX_NAMED ? [`${names.length - MAX_NAMED} more`] : [];
  const list = listOf([...names.slice(0, MAX_NAMED), ...more]);
  return { text: `The zip has everything but what the browser can no longer read: ${list}.`, failed: true };
}
