/** The globals through which the CLI drives the app's own build in a headless browser. */
import type { Capabilities } from "../core/capabilities";
import type { Outcome } from "../core/errors";
import type { JobEvent } from "../core/events";
import type { GenerateRequest } from "../core/request";
import type { DevicePlan } from "../pipeline/plan";
import type { OutputFormat } from "../stages/types";

export interface HeadlessGlobals {
  /** Set by the page. */
  tabreel: {
    capabilities(): Promise<Capabilities>;
    plan(request: GenerateRequest, format: OutputFormat): Promise<Outcome<DevicePlan>>;
    /** Resolves to the number of files made. */
    generate(request: GenerateRequest, format: OutputFormat): Promise<Outcome<number>>;
    /** In base64. */
    readFile(index: number): Promise<string>;
  };
  /** Set by the CLI. */
  onTabreelEvent(event: JobEvent): Promise<void>;
}
