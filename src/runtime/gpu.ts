import { TabreelError } from "../core/errors";
import { roundUp, type Elements } from "../core/tensor";

/**
 * ORT has to create the device itself, or it refuses our buffers. The only way to choose the device's
 * features is to filter its request, so this must run in a worker of our own.
 */
export function withholdSubgroups(): void {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- called below with its adapter
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = function (descriptor) {
    const requiredFeatures = [...(descriptor?.requiredFeatures ?? [])].filter((name) => !name.includes("subgroup"));
    return requestDevice.call(this, { ...descriptor, requiredFeatures });
  };
}

/** A device whose faults become errors. Left alone, WebGPU reports them to the console and computes zeros. */
export class Gpu {
  private fault: TabreelError | undefined;

  constructor(private readonly device: GPUDevice) {
    void device.lost.then(({ message }) => {
      this.fault = new TabreelError("device-lost", `the GPU was reset or removed. ${message}`.trim());
    });
    device.addEventListener("uncapturederror", ({ error }) => this.record(error));
  }

  createBuffer(data: Elements): GPUBuffer {
    this.device.pushErrorScope("out-of-memory");
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    // ORT binds whole multiples of 16 bytes.
    const buffer = this.device.createBuffer({ size: roundUp(data.byteLength, 16), usage });
    void this.device.popErrorScope().then((error) => this.record(error));
    this.device.queue.writeBuffer(buffer, 0, data);
    return buffer;
  }

  /** Waits for the work to leave the queue, which also keeps each submission short. */
  async finish<T>(work: Promise<T>): Promise<T> {
    await Promise.allSettled([work]);
    await this.device.queue.onSubmittedWorkDone().catch(() => undefined);
    if (this.fault) throw this.fault;
    return work;
  }

  private record(error: GPUError | null): void {
    if (!error) return;
    const [reason] = error.message.split("\n");
    this.fault ??=
      error instanceof GPUOutOfMemoryError || /exceeds the max|larger than the maximum/.test(reason)
        ? new TabreelError("out-of-memory", `this clip does not fit the GPU. Try a smaller or shorter one. ${reason}`)
        : new TabreelError("failed", `WebGPU reported: ${reason}`);
  }
}
