import { oncePerKey } from "../../core/async";
import { messageOf, TabreelError } from "../../core/errors";
import { roundUp, type Elements } from "../../core/tensor";
import { withPolling } from "./polling";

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

/** The line of an error's text that tells of a failed allocation. */
function exhaustionIn(text: string): string | undefined {
  return text.split("\n").find((line) => /exceeds the max|larger than the maximum|out.of.(device.)?memory/i.test(line));
}

/** A device whose faults become errors. Left alone, WebGPU reports them to the console and computes zeros. */
export class Gpu {
  private fault: TabreelError | undefined;
  private submitted: Promise<unknown> = Promise.resolve();
  /** Dispatches that have not been submitted, and the buffers that may go once they are. */
  private recording: { encoder: GPUCommandEncoder; pass: GPUComputePassEncoder; spent: GPUBuffer[] } | undefined;
  private readonly compileOnce = oncePerKey<GPUComputePipeline>();

  constructor(readonly device: GPUDevice) {
    void device.lost.then(({ message }) => {
      this.fault = new TabreelError("device-lost", `the GPU was reset or removed. ${message}`.trim());
    });
    device.addEventListener("uncapturederror", ({ error }) => this.record(error));
  }

  /** Counts every buffer of the device from now on, onnxruntime's as well as ours. */
  watch(onBytes: (bytes: number) => void): void {
    const { device } = this;
    const create = device.createBuffer.bind(device);
    let total = 0;
    device.createBuffer = (descriptor) => {
      const buffer = create(descriptor);
      const destroy = buffer.destroy.bind(buffer);
      let { size } = descriptor;
      onBytes((total += size));
      buffer.destroy = () => {
        onBytes((total -= size));
        size = 0;
        destroy();
      };
      return buffer;
    };
  }

  /** Holds `contents`, or that many bytes of zeros. */
  createBuffer(
    contents: Elements | number,
    usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST,
  ): GPUBuffer {
    this.device.pushErrorScope("out-of-memory");
    // ORT binds whole multiples of 16 bytes.
    const size = roundUp(typeof contents === "number" ? contents : contents.byteLength, 16);
    const buffer = this.device.createBuffer({ size, usage });
    void this.device.popErrorScope().then((error) => this.record(error));
    if (typeof contents !== "number") this.device.queue.writeBuffer(buffer, 0, contents);
    return buffer;
  }

  destroy(buffer: GPUBuffer): void {
    if (this.recording) this.recording.spent.push(buffer);
    else buffer.destroy();
  }

  /** Takes effect after the work so far. */
  fill(buffer: GPUBuffer, data: Elements): void {
    this.submit();
    this.device.queue.writeBuffer(buffer, 0, data);
  }

  copy(source: GPUBuffer, target: GPUBuffer, offset: number, bytes: number): void {
    this.submit();
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(source, 0, target, offset, bytes);
    this.device.queue.submit([encoder.finish()]);
  }

  async read(buffer: GPUBuffer, bytes: number): Promise<ArrayBuffer> {
    const staging = this.createBuffer(bytes, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);
    this.copy(buffer, staging, 0, bytes);
    await this.finish(staging.mapAsync(GPUMapMode.READ));
    const contents = staging.getMappedRange(0, bytes).slice(0);
    staging.destroy();
    return contents;
  }

  /** A shader that does not compile is an error of this call alone, and leaves the device usable. */
  pipeline(code: string): Promise<GPUComputePipeline> {
    return this.compileOnce(code, async () => {
      this.device.pushErrorScope("validation");
      const module = this.device.createShaderModule({ code });
      const refuse = (reason: string): never => {
        throw new TabreelError("unsupported", `a kernel did not compile: ${reason}`);
      };
      const error = await this.device.popErrorScope();
      if (error) refuse(error.message);
      const compiling = this.device.createComputePipelineAsync({ layout: "auto", compute: { module } });
      return compiling.catch((cause: unknown) => refuse(messageOf(cause)));
    });
  }

  /** Records a dispatch, which leaves with the next `submit`. */
  dispatch(pipeline: GPUComputePipeline, buffers: GPUBufferBinding[], [x, y]: [number, number]): void {
    if (!this.recording) {
      const encoder = this.device.createCommandEncoder();
      this.recording = { encoder, pass: encoder.beginComputePass(), spent: [] };
    }
    const { pass } = this.recording;
    const entries = buffers.map((resource, binding) => ({ binding, resource }));
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, this.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(x, y);
  }

  /** Must come before onnxruntime touches the device, as that knows nothing of what is recorded here. */
  submit(): void {
    if (!this.recording) return;
    const { encoder, pass, spent } = this.recording;
    this.recording = undefined;
    pass.end();
    this.device.queue.submit([encoder.finish()]);
    for (const buffer of spent) buffer.destroy();
  }

  /** Waits for the run before this one, so that the GPU always has one run to do and never more than two. */
  async pace<T>(work: Promise<T>): Promise<T> {
    const { queue } = this.device;
    const [result] = await withPolling(queue, Promise.allSettled([work]));
    // ORT catches the errors of its own allocations, and passes on only their text.
    const exhaustion = result.status === "rejected" && exhaustionIn(messageOf(result.reason));
    if (exhaustion) this.recordExhaustion(exhaustion);
    this.submit();
    const earlier = this.submitted;
    this.submitted = queue.onSubmittedWorkDone().catch(() => undefined);
    // The reason for a failure may still be on its way.
    await withPolling(queue, result.status === "rejected" ? this.submitted : earlier);
    if (this.fault) throw this.fault;
    return work;
  }

  /** Waits for the work to leave the queue. */
  async finish<T>(work: Promise<T>): Promise<T> {
    await this.pace(work);
    return this.pace(work);
  }

  private record(error: GPUError | null): void {
    if (!error) return;
    const [reason] = error.message.split("\n");
    if (error instanceof GPUOutOfMemoryError || exhaustionIn(reason)) this.recordExhaustion(reason);
    this.fault ??= new TabreelError("failed", `WebGPU reported: ${reason}`);
  }

  private recordExhaustion(reason: string): void {
    // The errors that follow from a failed allocation can arrive before it does.
    if (this.fault && this.fault.code !== "failed") return;
    const message = `this clip does not fit the GPU. Try a smaller or shorter one. ${reason}`;
    this.fault = new TabreelError("out-of-memory", message.trim());
  }
}
