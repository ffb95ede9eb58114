/** What the self-test and the timing found, for each adapter. Without storage the test just runs again. */
import { createStore, get, set, type UseStore } from "idb-keyval";
import type { Device, Tuning } from "../core/runtime";

let store: UseStore | undefined;

function devices(): UseStore {
  return (store ??= createStore("tabreel-devices", "devices"));
}

export function recallDevice<Found = Device>(adapter: string): Promise<Found | undefined> {
  return get<Found>(adapter, devices()).catch(() => undefined);
}

export function rememberDevice(adapter: string, found: Device | Tuning[]): Promise<void> {
  return set(adapter, found, devices()).catch(() => undefined);
}
