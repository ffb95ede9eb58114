/** Scripts for `page.addInitScript` that reach into the stage workers. A worker's `self.name` is its role. */

/** Runs `patch(input)` at the start of every worker. */
export function patchWorkers(patch, input) {
  const install = (code) => {
    const moduleOf = (text) => URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
    globalThis.Worker = class extends Worker {
      constructor(url, options) {
        super(moduleOf(`import "${moduleOf(code)}"; import "${url}";`), options);
      }
    };
  };
  return `(${install})(${JSON.stringify(`(${patch})(${JSON.stringify(input)});`)});`;
}

/** Every buffer is still allocated, bound and validated, but each shader is an empty one, so all results are zeros. */
export const WITHOUT_ARITHMETIC = patchWorkers(() => {
  if (self.name === "self-test") return;
  GPUComputePassEncoder.prototype.dispatchWorkgroups = () => {};
  const { createShaderModule } = GPUDevice.prototype;
  GPUDevice.prototype.createShaderModule = function ({ code }) {
    const bindings = [...code.matchAll(/@binding\((\d+)\) var<([^>]+)>/g)];
    const declared = bindings.map(([binding, index]) => `@group(0) ${binding} b${index}: u32;`);
    const main = `@compute @workgroup_size(1) fn main() { ${bindings.map(([, index]) => `_ = b${index};`).join("")} }`;
    const overrides = code.match(/^override .*$/gm) ?? [];
    return createShaderModule.call(this, { code: [...overrides, ...declared, main].join("\n") });
  };
});

/** Answers in the self-test's place, which takes half a minute on SwiftShader, as it would there. */
export const TRUSTING_THE_ADAPTER = patchWorkers(() => {
  if (self.name !== "self-test") return;
  addEventListener("message", (event) => {
    event.stopImmediatePropagation();
    const { id, path, argumentList } = event.data;
    const device = argumentList[0].value;
    const tunings = [{ device, speed: { rates: { product: 5e8, attention: 5e8, convolution: 2e8 } } }];
    const fault = device.subgroups ? "self-attention is off" : undefined;
    postMessage({ id, type: "RAW", value: { value: path[0] === "tune" ? tunings : fault } });
  });
});

function offerDefaultLimits() {
  const defaults = { maxStorageBufferBindingSize: 2 ** 27, maxBufferSize: 2 ** 28 };
  for (const [name, value] of Object.entries(defaults))
    Object.defineProperty(GPUSupportedLimits.prototype, name, { value });
}

/** The adapter offers no more than WebGPU's default buffer limits, so that is what the devices get. */
export const WITH_DEFAULT_LIMITS = `(${offerDefaultLimits})(); ${patchWorkers(offerDefaultLimits)}`;

/** Records the roles of the workers that are started, and of those not yet ended. */
export function watchWorkers() {
  Object.assign(globalThis, { started: [], alive: new Set() });
  globalThis.Worker = class extends Worker {
    constructor(url, options) {
      super(url, options);
      globalThis.started.push(options.name);
      globalThis.alive.add(Object.assign(this, { role: options.name }));
    }
    terminate() {
      globalThis.alive.delete(this);
      super.terminate();
    }
  };
}

export function workersOf(page) {
  return page.evaluate(() => ({
    started: globalThis.started.splice(0),
    alive: [...globalThis.alive].map(({ role }) => role),
  }));
}
