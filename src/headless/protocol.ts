/** The globals through which the CLI drives the app's own build in a headless browser. */
import type { Capabilities } from "../core/capabilities";
import type { Outcome } from "../core/errors";
import type { JobEvent } from "../core/events";
import type { InputField, MaskDrawing } from "../core/inputs";
import type { GenerateRequest } from "../core/request";
import type { DevicePlan, Plan } from "../pipeline/plan";
import type { OutputFormat } from "../stages/types";

/** Files reach the page through `attach`. */
export type PlainRequest = Omit<GenerateRequest, InputField> & { mask?: MaskDrawing };

export interface HeadlessGlobals {
  /** Set by the page. */
  tabreel: {
    capabilities(): Promise<Capabilities>;
    /** Makes the files that are chosen in the page's file input a part of every later request. */
    attach(field: InputField): void;
    outline(request: PlainRequest, format: OutputFormat): Promise<Outcome<Plan>>;
    plan(request: PlainRequest, format: OutputFormat): Promise<Outcome<DevicePlan>>;
    /** Resolves to the number of files made. */
    generate(request: PlainRequest, format: OutputFormat): Promise<Outcome<number>>;
    /** In base64. */
    readFile(index: number): Promise<string>;
  };
  /** Set by the CLI. */
  onTabreelEvent(event: JobEvent): Promise<void>;
}
