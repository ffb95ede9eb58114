/**
 * On a new origin, the app stores its own 21 MB and times wasm. That costs more than most tests' own work, so their
 * pages skip both. The checks, `visitor.js`, `offline.flow.js` and pages with `WHOLE_FIRST_VISIT` do not.
 */

/** A script for a page's start. */
export const WHOLE_FIRST_VISIT = () => void (globalThis.isWholeFirstVisit = true);

/** A script that has to come after the page's others. */
export function shortenFirstVisit() {
  if (globalThis.isWholeFirstVisit) return;
  delete Navigator.prototype.serviceWorker;
  const speed = { rates: { product: 1.5e10, attention: 1.5e10, convolution: 1e10 } };
  globalThis.Worker = class extends Worker {
    constructor(url, options) {
      super(url, options);
      if (options?.name !== "self-test") return;
      const post = this.postMessage.bind(this);
      this.postMessage = (message, ...rest) => {
        const device = message.argumentList?.[0]?.value;
        if (device?.backend !== "wasm") return post(message, ...rest);
        const value = { value: message.path[0] === "tune" ? [{ device, speed }] : undefined };
        this.dispatchEvent(new MessageEvent("message", { data: { id: message.id, type: "RAW", value } }));
      };
    }
  };
}
