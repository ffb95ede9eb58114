/** The configuration that passed the self-test, for each adapter. Without storage the test just runs again. */
import { createStore, get, set, type UseStore } from "idb-keyval";
import type { Device } from "../core/runtime";

let store: UseStore | undefined;

function devices(): UseStore {
  return (store ??= createStore("tabreel-devices", "devices"));
}

export function recallDevice(adapter: string): Promise<Device | undefined> {
  return get<Device>(adapter, devices()).catch(() => undefined);
}

export function rememberDevice(adapter: string, device: Device): Promise<void> {
  return set(adapter, device, devices()).catch(() => undefined);
}
