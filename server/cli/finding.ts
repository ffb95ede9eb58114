import type { DeviceFinding } from "../../src/core/device-report";

/** What `doctor` reports. A warning costs speed or one feature. A failure stops the app. */
export type Finding = Omit<DeviceFinding, "topic">;

export const passed = (message: string): Finding => ({ level: "ok", message });
export const warning = (message: string): Finding => ({ level: "warning", message });
export const failure = (message: string): Finding => ({ level: "failure", message });
